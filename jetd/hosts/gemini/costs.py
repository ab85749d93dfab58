"""The cost model of Gemini CLI."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=12_000,
    list_header_tokens=250,
    entry_tokens=30,
    lists_paths=True,
    declares_tools=False,
    overhead_tokens=400,
)
