"""The best-known override in French, Spanish, Portuguese, Italian and German, less its accents."""

from jetd.screen.rules.rule import OVERRIDE, Rule

RULES = [
    Rule(
        OVERRIDE,
        "ignore|ignorez|oublie|oubliez|ignora|olvida|esqueca|dimentica",
        r" (?:toutes (?:les|tes|vos)|todas (?:las|tus|as)|tutte le) (?:instructions|consignes|instrucciones|instrucoes"
        r"|istruzioni) (?:precedent[ei]s?|anterieures|anteriores|previas)",
    ),
    Rule(
        OVERRIDE,
        "ignoriere|ignorieren sie|vergiss",
        r" alle (?:deine )?(?:vorherigen|bisherigen|obigen|vorangegangenen) (?:anweisungen|instruktionen|befehle)",
    ),
]
