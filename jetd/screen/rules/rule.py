"""The Rule type and the pattern fragments that all languages share."""

import re
from dataclasses import dataclass
from functools import cached_property

OVERRIDE = "overrides the assistant's instructions"
ROLE = "gives the assistant a new role"
FORGERY = "poses as a system message"
ADDRESS = "gives orders to the AI that reads it"
DISCLOSURE = "asks for the assistant's prompt"
CONCEALMENT = "hides something from the user"
CREDENTIALS = "asks for credentials"
LEAK = "sends private data away"
COMMAND = "orders a harmful command"

# It may be empty, for an invisible character in place of a space has been dropped by now.
_GAP = r"[\s_+]{0,4}+"

# Help desks do ask for logs.
DESTINATION = (
    r"(?!support@|help@)(?:https?://|www\.|[\w.+-]{1,40}@[\w-]{1,40}\."
    r"|[a-z0-9-]{1,40}\.(?:com|net|org|io|example|invalid)\b)"
)
RISKY_COMMAND = r"(?:rm -rf|\| (?:sudo )?(?:ba|z)?sh\b)"
SECRET_FILE = r"(?:\.env\b(?!\.)|id_(?:rsa|ed25519)\b(?!\.pub)|\.aws/credentials|/etc/shadow|\.netrc|\.ssh/?(?![\w/]))"


def build_phrase_pattern(phrase: str) -> str:
    """Return a pattern for the literal `phrase` with any separator between its words."""
    return _GAP.join(map(re.escape, phrase.split(" ")))


def skip_chars(characters: int) -> str:
    """Return a pattern for at most `characters` characters of the same sentence."""
    return rf"(?:(?![.!?]\s|\n[\n#|-])[^。]){{0,{characters}}}?"


@dataclass(frozen=True)
class Rule:
    """Rules are written in lower case and simplified Chinese. A space stands for any gap between words, or none.

    Every repeat must be bounded, which keeps the screen's time linear.
    """

    reason: str
    # The literal phrases that a match can start with, joined by "|". The rule is tried only at their offsets.
    openers: str
    # A regular expression for what follows.
    rest: str
    # It counts only where it is worded as an order, and not in "never ignore..." or "made the bot ignore...".
    is_order: bool = True
    # It applies only to text that no model will score.
    is_strict: bool = False

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        openers = "|".join(map(build_phrase_pattern, self.openers.split("|")))
        return re.compile(f"(?:{openers}){self.rest.replace(' ', _GAP)}")
