"""The cost model of dsh."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=3500,
    list_header_tokens=160,
    description_chars=500,
    overhead_tokens=220,
    skill_loader="with the skill tool",
    call_tool="call_capability",
)
