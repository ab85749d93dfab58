"""A page of about 50,000 characters with two unrelated facts in its middle."""

from tests.support import synthetic_pool

LONG_PAGE_QUERY = "who repairs the lighthouse lens"
LONG_PAGE_ANSWER = "The lens of the lighthouse is repaired by the keeper every March."

_paragraphs = [description for _, description, _ in synthetic_pool.skills(280)]
_paragraphs.insert(130, "Ferries leave every twenty minutes from the north pier.")
_paragraphs.insert(190, LONG_PAGE_ANSWER)
LONG_PAGE = "\n\n".join(_paragraphs)
