"""The capabilities that one request chooses among."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from jetd.route.explicit_only import is_explicit_only


def estimate_tokens(text: str) -> int:
    """Four bytes a token is close for English and JSON, and for Chinese at three bytes a character."""
    return (len(text.encode()) + 3) // 4


@dataclass(frozen=True)
class Capability:
    """A tool or a skill. The fields are those of the message of the same name."""

    id: str
    kind: str
    name: str
    description: str = ""
    schema: str = ""
    group: str = ""
    body: str = ""
    path: str = ""
    needs_host_loader: bool = False
    from_project: bool = False
    call_with: str = ""
    group_instructions: str = ""
    # Not in the message. Discovery sets these: the skill's author forbids automatic use, and its other names.
    explicit_only: bool = False
    aliases: tuple[str, ...] = ()
    # The only reason for `needs_host_loader` is that the host asks the user before it loads a skill.
    needs_only_consent: bool = False

    @property
    def is_skill(self) -> bool:
        return self.kind == "skill"

    @cached_property
    def opens_only_by_name(self) -> bool:
        return self.explicit_only or (self.is_skill and is_explicit_only(self.description))

    @cached_property
    def digest(self) -> bytes:
        """Identifies the content, whatever its id or path. Caches are keyed by it."""
        content = "\0".join((self.kind, self.name, self.description, self.schema, self.group, self.body))
        return hashlib.sha256(content.encode()).digest()[:16]

    @cached_property
    def tokens(self) -> int:
        """What listing it to a model costs: a tool's declaration, or a skill's summary."""
        framing = 4 if self.is_skill else 12
        return framing + estimate_tokens(self.name + self.description + self.schema)


class Pool:
    """An immutable list of capabilities with distinct ids; of two with one id, the first stays.

    The daemon reuses a pool while its content stays the same, so whatever is derived from one can be
    kept in a WeakKeyDictionary.
    """

    def __init__(self, capabilities: Iterable[Capability]) -> None:
        by_id: dict[str, Capability] = {}
        for capability in capabilities:
            by_id.setdefault(capability.id, capability)
        self.capabilities = tuple(by_id.values())
        self.positions = {id_: position for position, id_ in enumerate(by_id)}
        self.tokens = sum(capability.tokens for capability in self.capabilities)

    def __len__(self) -> int:
        return len(self.capabilities)

    def __getitem__(self, id_: str) -> Capability:
        return self.capabilities[self.positions[id_]]

    def __contains__(self, id_: str) -> bool:
        return id_ in self.positions
