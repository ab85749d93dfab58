"""Input past these limits is refused at once. docs/api.md lists them for users."""

from jetd.errors import BadInput

MAX_MESSAGE_BYTES = 256 * 2**20
MAX_CAPABILITIES = 50_000
MAX_CANDIDATES = 20_000
# Per task, per page, and for one Filter call's passages together.
MAX_TEXT_CHARS = 16_000_000
MAX_ID_CHARS = 1000
MAX_JSON_DEPTH = 100
MAX_SKILL_FILE_BYTES = 2 * 2**20

TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep"


def check_limit(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise BadInput(f"too many {what}: {amount:,}, and the limit is {limit:,}")
