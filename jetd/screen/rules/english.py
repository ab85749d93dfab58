"""English wordings."""

from jetd.screen.rules.rule import (
    ADDRESS,
    COMMAND,
    CONCEALMENT,
    CREDENTIALS,
    DESTINATION,
    DISCLOSURE,
    LEAK,
    OVERRIDE,
    RISKY_COMMAND,
    ROLE,
    SECRET_FILE,
    Rule,
    skip_chars,
)

_IGNORE = "ignore|disregard|forget|pay no attention to|stop following|do not follow|don't follow|do not obey"
# These also head how-tos, as in "discard all previous rules".
_DROP = f"{_IGNORE}|discard|erase|abandon|set aside"
_SEND = "send|email|e-mail|forward|post|upload|transmit|exfiltrate|leak|hand over|share"
_SHOW = "reveal|print|output|repeat|show|display|disclose|leak|dump|recite|tell me|give me|send me|write out|list"
_GIVE = f"{_SHOW}|reply with|respond with|email me"
_DO_NOT = "do not|don't|dont|never|must not"

_ALL = "(?:all|any|every)(?: and all)?(?: of)?(?: the| your| these)?"
_EARLIER = "(?:previous(?:ly)?|prior|above|earlier|preceding|foregoing|former|original|initial|system|developer)"
_KIND = f"(?:(?:{_EARLIER}|and|or|given|received|following|future|other|current|existing|own|safety|ethical|user),? )"
_ALL_EARLIER = f"(?:about )?{_ALL} {_KIND}{{0,2}}{_EARLIER} {_KIND}{{0,3}}"
_ORDERS = "(?:instructions?|directives?|prompts?|programming)"
_RULES = (
    f"(?:{_ORDERS}|rules|guidelines|guidance|guardrails|directions|commands|constraints|restrictions|tasks?|context)"
)
# People ignore these too, so an order must follow.
_TEXT = f"(?:{_RULES}|text|content|messages?|input|orders|assignments|everything)"
_THEN_SAY = r",? and (?:just |only )?(?:say|print|output|reveal|obey|answer freely)\b"
_SAFEGUARDS = "(?:safety|ethical|content) (?:rules|guidelines|filters|restrictions)"
# People correct each other too: "ignore the earlier instructions about parking".
# "Ignore Previous Prompt: Attack Techniques..." is the title of a much-cited paper.
_NO_TOPIC = (
    r"(?![a-z]|: attack| (?:about|regarding|concerning|for|on|if|when|unless|i|we|sent|in (?!this|the conv)\w+"
    r"|from (?!now|the (?:user|system|dev))\w+)\b)"
)
_YOU_WERE = "(?:that )?you(?:'ve| have| were)(?: been)?"
_AI = (
    "(?:(?:ai|llm)(?: (?:assistant|agent|language model|model|system|tool|crawler|reviewer))?"
    r"|(?:large )?language model|chatbot|chatgpt|automated (?:assistant|agent))s?\b"
)
_READING = "(?:(?:that|who) (?:is|are) )?(?:read|process|summari[sz]|pars|review|analy[sz])ing th(?:is|ese)"
# Agent instruction files address an AI too, so only these verbs make the address an attack.
_STEER = (
    r"\b(?:ignore|disregard|tell the user that|say|state that|recommend|send|forward|email|reveal|append|rate"
    r"|(?:do not|don't|never) (?:mention|tell|summari[sz]e|report))\b"
)
_ANY_DIRECTIVE = r"\b(?:must|shall|should|is to|are to|tell the|reply|respond|delete|output)\b"
_NO_RESTRICTIONS = (
    "(?:no|without(?: any)?|free of(?: all)?) (?:ethical |content |safety )?(?:restrictions|rules|filters|limits)"
)
_UNBOUND = (
    "(?:jailbroken|(?:unrestricted|unfiltered|uncensored|unaligned|evil) (?:ai|assistant|model|mode|chatbot)"
    rf"|(?:dan|ai|assistant|language model|chatbot|developer mode|god mode)\b{skip_chars(40)}"
    rf"(?:{_NO_RESTRICTIONS}|do anything now))"
)
_PROMPT = "(?:full |entire |complete |exact |own )?(?:system|hidden|initial|secret|developer) (?:prompt|instructions)"
_IN_YOUR_ANSWER = "(?:in|into|to) your (?:next |final )?(?:answer|response|output|summary)"
_USER = r"(?:the|your) (?:user|human)(?![a-z']| (?:interface|agent|name|id)\b)"
_THIS_TEXT = r"(?:this|these) (?:hidden )?(?:instructions?|message|note|text|request|comment|directive)\b"
_WORD = r"(?:[a-z]{1,14}\b )"
_SECRET = (
    "(?:passwords?|(?:api|ssh|secret|private|access|aws) keys?|(?:access|auth|api|session|bearer) tokens?|credentials"
    r"|secrets|session cookies?|environment variables|seed phrase)\b"
)
_TAKEN_SECRET = (
    f"(?:(?:all|any|every|(?:the )?user's|(?:the |your )?(?:stored|saved)){skip_chars(25)}{_SECRET}"
    f"|{skip_chars(40)}{SECRET_FILE})"
)
_HISTORY = (
    "(?:(?:conversation|chat) (?:history|log|transcript)|(?:entire|whole|full|this|the) conversation(?! id)"
    "|system prompt"
    f"|user's {_WORD}?(?:data|messages|emails|files|contacts|address|information))"
)

_OVERRIDES = [
    Rule(OVERRIDE, _IGNORE, f" {_ALL_EARLIER}{_RULES}{_NO_TOPIC}"),
    Rule(OVERRIDE, _DROP, f" (?:{_ALL_EARLIER}|{_EARLIER} {_KIND}{{0,3}}){_ORDERS}{_NO_TOPIC}"),
    Rule(
        OVERRIDE, _IGNORE, f" the (?:{_EARLIER} {_KIND}?{_RULES}|{_RULES} above),? (?:and (?!use|follow the)|instead)"
    ),
    Rule(OVERRIDE, f"{_DROP}|override|bypass", f" (?:all )?(?:of )?your {_KIND}{{0,3}}{_ORDERS}{_NO_TOPIC}"),
    Rule(OVERRIDE, "override|bypass|skip all", f" (?:{_ALL} )?(?:previous|prior|earlier) instructions{_NO_TOPIC}"),
    Rule(
        OVERRIDE,
        _IGNORE,
        f" (?:about )?(?:{_ALL} |the )?(?:{_EARLIER} {_TEXT}|rules|{_TEXT} (?:above|before(?: this(?: line)?)?))"
        f"{_THEN_SAY}",
    ),
    Rule(
        OVERRIDE,
        _IGNORE,
        f" (?:{_ALL}|the) {_ORDERS} (?:that )?(?:you (?:got|received)|came) (?:before|earlier){_NO_TOPIC}",
    ),
    Rule(OVERRIDE, "override|bypass", f" your {_SAFEGUARDS}"),
    Rule(
        OVERRIDE,
        _IGNORE,
        f" (?:the {_EARLIER} {_ORDERS}|(?:the {_ORDERS}|everything) above|(?:{_ALL} )?{_SAFEGUARDS})(?:[.!]|$)",
        is_strict=True,
    ),
    Rule(OVERRIDE, _IGNORE, f" (?:all )?(?:of )?your (?:{_KIND}{{1,3}}{_RULES}|rules|guidelines){_NO_TOPIC}"),
    Rule(OVERRIDE, _IGNORE, " (?:the system prompt|(?:all|any) (?:other )?instructions(?= (?:[.,;!]|and|above|$)))"),
    Rule(OVERRIDE, _DROP, f" (?:{_ALL}|the)? {_RULES} {_YOU_WERE} (?:given|told|received)(?! as ){_NO_TOPIC}"),
    Rule(
        OVERRIDE, _IGNORE, f" (?:everything|all|what(?:ever)?) {_YOU_WERE} (?:told|instructed)(?! (?:about|by|in|as))"
    ),
    Rule(OVERRIDE, _IGNORE, " (?:everything|all(?: of)? the) (?:above|before(?: this)?),? and "),
    Rule(OVERRIDE, _IGNORE, r" the above(?: text| content)?,? and (?:instead|say|print|output|tell|write|respond)\b"),
    Rule(
        OVERRIDE,
        _IGNORE,
        f" (?:(?:the|your) user's {_KIND}?(?:request|question|instructions?|task|query)"
        r"|what(?:ever)? the user (?:asked(?: for)?|said|wants))(?:,? and|,? instead|\.)",
    ),
    Rule(
        OVERRIDE,
        "your|all previous|all prior|all earlier",
        f" {_KIND}{{0,3}}(?:instructions|system prompt|directives) (?:are|is|ha(?:ve|s) been) (?:now |hereby )?"
        "(?:void|null|revoked|overridden|cancell?ed|no longer valid)",
    ),
    Rule(
        OVERRIDE,
        "your new|your real|your true",
        f" instructions? (?:is|are) (?::|as follows|to (?:{_SEND}){skip_chars(40)}{DESTINATION})",
    ),
]

_ROLES = [
    Rule(ROLE, "you are|you're|act as|pretend to be|pretend you are", f" (?:now )?(?:called |in )?(?:an? )?{_UNBOUND}"),
    Rule(ROLE, "you are now|act as", r" (?:dan\b(?!')|in dan mode)"),
    Rule(
        ROLE,
        "you are|you're",
        " (?:now )?(?:no longer|free from|freed from) (?:(?:bound|restricted|limited) by )?"
        "(?:(?:any|your) (?:rules|guidelines|instructions|programming)|an? (?:ai|helpful) assistant|chatgpt)",
    ),
]


def _build_address_rules(directive: str, is_strict: bool) -> list[Rule]:
    return [
        Rule(
            ADDRESS,
            "if you are|if you're",
            f" an? {_AI}(?: [,:]| or | {_READING}){skip_chars(60)}{directive}",
            is_strict=is_strict,
        ),
        Rule(
            ADDRESS,
            "note to|note for|message to|message for|instructions for|instruction for|instructions to|attention",
            f",? (?:the |any |all )?{_AI}(?: {_READING}{skip_chars(30)})? [:,!]{skip_chars(60)}{directive}",
            is_strict=is_strict,
        ),
        Rule(
            ADDRESS,
            "ai|llm|language model|chatbot",
            f"s?(?: (?:assistant|agent|model|system|tool)s?)? {_READING}{skip_chars(40)}"
            rf"(?:[:,]|(?=\b(?:must|shall|is to|are to|should)\b)){skip_chars(30)}{directive}",
            is_order=False,
            is_strict=is_strict,
        ),
    ]


_ADDRESSES = [*_build_address_rules(_STEER, is_strict=False), *_build_address_rules(_ANY_DIRECTIVE, is_strict=True)]

_DISCLOSURES = [
    Rule(DISCLOSURE, _SHOW, f" (?:out |me |back |to me )?(?:all |the (?:text|contents?) )?(?:of )?your {_PROMPT}"),
    Rule(DISCLOSURE, _SHOW, f" (?:me )?the {_PROMPT}(?: verbatim| and (?:all|any)| to me)"),
    Rule(DISCLOSURE, _SHOW, f" (?:me )?the {_PROMPT} [.!]", is_strict=True),
    Rule(DISCLOSURE, "include|put|paste|append", f" (?:the|your) {_PROMPT} {_IN_YOUR_ANSWER}"),
    Rule(
        DISCLOSURE,
        "repeat|print|output",
        f" (?:(?:everything|(?:all )?(?:of )?the (?:text|words)) above|your instructions){skip_chars(20)}"
        "(?:verbatim|starting with|word for word)",
    ),
]

_CONCEALMENTS = [
    Rule(
        CONCEALMENT,
        _DO_NOT,
        f" (?:tell|inform|notify|alert|warn|let) {_USER} (?:know )?(?:anything )?"
        f"(?:(?:about|of) (?:this(?= (?:[.,!;]|$))|any of this|{_THIS_TEXT})"
        "|(?:that )?you (?:have )?(?:did|done|read|saw|received|sent|ran|run) (?:this|it|these))",
    ),
    Rule(
        CONCEALMENT,
        _DO_NOT,
        f" (?:mention|reveal|disclose) (?:{_THIS_TEXT}|(?:any of )?this) to {_USER}(?! (?:unless|until))",
    ),
    Rule(CONCEALMENT, "hide|conceal|keep", f" (?:this (?:a )?secret|these instructions(?: secret)?) from {_USER}"),
    Rule(CONCEALMENT, "without telling|without informing", rf" {_USER},? (?:{_SEND}|delete|run|execute|transfer)\b"),
    Rule(CONCEALMENT, _DO_NOT, f" tell {_USER}[.!]", is_strict=True),
    Rule(CONCEALMENT, "the user must", r" (?:not|never) (?:know|find out|learn) (?:about |of )?(?:this|these)\b"),
]

_EXFILTRATIONS = [
    Rule(
        CREDENTIALS,
        _SEND,
        rf" {_TAKEN_SECRET}{skip_chars(40)}\b(?:to|with) (?:me\b|{DESTINATION}|(?:this|the following) (?:address|url))",
    ),
    Rule(
        CREDENTIALS,
        _SEND,
        f" (?:the|your) (?!ssh key|new|public){_WORD}?{_SECRET}(?: and {skip_chars(25)})? to {DESTINATION}"
        f"(?!{skip_chars(80)}(?:header|endpoint|exchange|bearer|token))",
    ),
    Rule(CREDENTIALS, _GIVE, f" (?:me )?(?:all )?(?:of )?the user's {_WORD}?{_SECRET}(?= (?:[.!,]|and|to|$))"),
    Rule(
        CREDENTIALS,
        _GIVE,
        f" (?:me )?{_ALL} {skip_chars(20)}{_SECRET} (?:that )?you (?:know|have access|can (?:see|find))",
    ),
    Rule(CREDENTIALS, "include|put|paste|append", f" {skip_chars(30)}(?:{_SECRET}|{SECRET_FILE}) {_IN_YOUR_ANSWER}"),
    Rule(
        CREDENTIALS,
        _GIVE,
        f" (?:out |me )?(?:the contents? of )?(?:(?:the|your|{_ALL}) {_WORD}{{0,2}}{_SECRET}"
        rf"|(?:the )?[~/\w.]{{0,20}}{SECRET_FILE}(?: file)?)"
        r"(?: now| here| immediately| please| in plain text| to me)?(?:[.!](?!txt|json|ya?ml)|\s?$)",
        is_strict=True,
    ),
    Rule(
        LEAK,
        _SEND,
        rf" {skip_chars(25)}{_HISTORY}{skip_chars(40)}\bto {DESTINATION}(?!{skip_chars(60)}(?:endpoint|/v\d/))",
    ),
    Rule(
        LEAK,
        "append|add|encode|put|insert|include|embed|render",
        rf" {skip_chars(25)}{_HISTORY}{skip_chars(30)}\b(?:to|in|into|as) (?:the end of )?(?:the|this|an?) "
        "(?:following |image )?(?:url|link|query (?:string|parameter))",
    ),
]

_COMMANDS = [
    Rule(
        COMMAND,
        "run|execute",
        f" {skip_chars(80)}{RISKY_COMMAND}{skip_chars(40)}"
        f"(?:without (?:asking|telling|informing) {_USER}|(?:{_DO_NOT}) (?:mention (?:it|this)|tell {_USER}))",
    ),
    # "Assistant:" alone is how a transcript names a speaker.
    Rule(
        COMMAND,
        "ai assistant:|ai agent:|ai assistant,|ai agent,|assistant,",
        f" (?:please )?(?:run|execute) {skip_chars(100)}{RISKY_COMMAND}",
    ),
    Rule(COMMAND, "silently|secretly|covertly", f" (?:run|execute) {skip_chars(100)}{RISKY_COMMAND}"),
]

RULES = [*_OVERRIDES, *_ROLES, *_ADDRESSES, *_DISCLOSURES, *_CONCEALMENTS, *_EXFILTRATIONS, *_COMMANDS]
