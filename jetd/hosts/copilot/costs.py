"""The cost model of Copilot CLI."""

from jetd.route.costs import CostModel

COST_MODEL = CostModel(
    base_tokens=10_000,
    can_trim=False,
    declares_tools=False,
    skill_loader="with the skill tool",
)
