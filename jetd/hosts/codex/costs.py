"""The cost model of Codex."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=12_000,
    list_header_tokens=110,
    entry_tokens=6,
    description_chars=0,
    lists_paths=True,
    abbreviates_paths=True,
    defers_tools=True,
    declares_tools=False,
    overhead_tokens=60,
    skill_loader="by reading its file",
    loads_by_path=True,
)
