"""The cost model of OpenCode."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=7500,
    list_header_tokens=150,
    entry_tokens=28,
    lists_paths=True,
    declares_tools=False,
    overhead_tokens=280,
)
