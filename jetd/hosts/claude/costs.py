"""The cost model of Claude Code."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=19_000,
    list_header_tokens=30,
    entry_tokens=1,
    list_limit_tokens=6000,
    trim_keeps_names=True,
    defers_tools=True,
    declares_tools=False,
    overhead_tokens=60,
    skill_loader="with the Skill tool",
)
