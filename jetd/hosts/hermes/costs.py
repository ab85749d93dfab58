"""The cost model of Hermes."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=6000,
    list_header_tokens=390,
    entry_tokens=2,
    description_chars=60,
    overhead_tokens=450,
    skill_loader="with skill_view",
    call_tool="call_capability",
)
