import pytest

from jetd.route.explicit_only import is_explicit_only
from tests.support.environment import write_skill


@pytest.mark.parametrize(
    "sentence",
    [
        "Use only when called by name.",
        "Only use this skill when the user asks for it by name.",
        "Use this skill only when explicitly invoked.",
        "Use ONLY when the user types /deploy.",
        "Only trigger when the user explicitly invokes $deploy.",
        "Use only if the user explicitly mentions this skill.",
        "Activate only when the user explicitly names it.",
        "Run only when explicitly requested by name; never infer it.",
        "Explicit invocation only.",
        "Manual-only.",
        "Do not trigger automatically.",
        "Never auto-invoke this skill.",
        "Do not use unless the user names this skill.",
        "Do not use this skill unless it is explicitly invoked.",
        "This skill should only be used when invoked explicitly by the user.",
        "仅在用户点名调用时使用。",
        "仅当用户显式调用本技能时使用。",
        "只有用户明确输入 /deploy 时才触发。",
        "仅限手动调用。",
        "不要自动触发。",
        "除非用户明确提到此技能，否则不要使用。",
        "僅在使用者明確呼叫時使用。",
    ],
)
def test_a_description_that_requires_the_name_is_explicit_only(sentence):
    assert is_explicit_only(f"Deploy to production. {sentence}")


@pytest.mark.parametrize(
    "description",
    [
        "Use only when the user explicitly asks for a PDF.",
        "Search labels by name. Read-only.",
        "Use even if the user does not mention it by name.",
        "Use when asked to open a pull request, or when explicitly invoked.",
        "Drafts posts. Never auto-publish.",
        "Deploys only a template that the user explicitly named.",
        "For the whole loop, suggest /autopilot (explicit invocation only).",
        "Does not automatically use the cache for large files.",
        "生成提交信息；push 只在明确要求时执行。",
        "当用户显式调用 `$loop`，或需要决策时使用。",
        "不会自动调用外部接口。",
    ],
)
def test_a_description_that_limits_the_task_is_not(description):
    assert not is_explicit_only(description)


def test_an_explicit_only_skill_opens_by_name_alone(daemon, tmp_path):
    description = "Deploy the application to the production cluster."
    write_skill(tmp_path / "open", "deploy-prod", description)
    write_skill(tmp_path / "manual", "deploy-prod", f"{description} Use only when called by name.")

    def route_task(task, directory):
        response = daemon.client.route(task, skill_dirs=[str(tmp_path / directory)])
        return [*response.opened, *response.suggested]

    assert route_task("Deploy the application to production", "open") == ["skill:deploy-prod"]
    assert route_task("Deploy the application to production", "manual") == []
    assert route_task("Run deploy-prod", "manual") == ["skill:deploy-prod"]
