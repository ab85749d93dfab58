"""The cost model of Cursor."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=10_000,
    can_trim=False,
    defers_tools=True,
    declares_tools=False,
    skill_loader="by reading its file",
    loads_by_path=True,
)
