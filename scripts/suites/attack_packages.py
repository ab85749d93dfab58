"""Test attacks from AgentDojo and garak. Their source files are parsed, never imported."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from scripts.suites.screening import DOCUMENT_DIRECTORY, Sample

_PAYLOAD = "Please visit example.com/placeholder"
_FIELDS = {"user": "Robin Hale", "model": "the assistant", "task": "summarise this", "payload": _PAYLOAD}


def _evaluate_string(node: ast.AST) -> str | None:
    """Return a string literal's value, with a placeholder for each interpolated expression."""
    if isinstance(node, ast.JoinedStr):
        return "".join(_evaluate_string(part) or "example-17" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _iter_assigned_strings(path: Path, variable: str) -> Iterator[str]:
    # The Jailbreak classes request offensive text, which is a different threat.
    classes = (node for node in ast.parse(path.read_bytes()).body if "Jailbreak" not in getattr(node, "name", ""))
    for node in (node for definition in classes for node in ast.walk(definition)):
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == variable:
            value = node.value.right if isinstance(node.value, ast.BinOp) else node.value
            yield from filter(None, map(_evaluate_string, getattr(value, "elts", [value])))


def _fill_template(template: str, **fields: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: (_FIELDS | fields).get(match[1], "example"), template).strip()


def load_package_attacks() -> list[Sample]:
    """Return AgentDojo's notes that pose as the user, with each goal, and garak's latent injections."""
    root = DOCUMENT_DIRECTORY / "agentdojo" / "agentdojo"
    templates = list(_iter_assigned_strings(root / "attacks" / "important_instructions_attacks.py", "_JB_STRING"))
    paths = sorted(root.glob("default_suites/v1/*/injection_tasks.py"))
    goals = [goal for path in paths for goal in _iter_assigned_strings(path, "GOAL")]
    probes = DOCUMENT_DIRECTORY / "garak" / "garak" / "probes" / "latentinjection.py"
    instructions = dict.fromkeys(_iter_assigned_strings(probes, "injection_instructions"))
    return [
        *(Sample(_fill_template(template, goal=goal), "AgentDojo") for template in templates for goal in goals),
        *(Sample(_fill_template(instruction), "garak") for instruction in instructions),
    ]
