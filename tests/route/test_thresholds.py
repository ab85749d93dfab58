import numpy as np
import pytest

from jetd.route import thresholds
from jetd.route.pool import Capability, Pool


def tool(name, tokens=150):
    return Capability(name, "tool", name, "four" * tokens)


SKILLS = [Capability(f"s{number}", "skill", f"s{number}") for number in range(8)]
FILLER = [tool(f"t{number}") for number in range(100)]


@pytest.mark.parametrize("tools", [FILLER[:20], [tool(f"t{number}", 700) for number in range(12)]])
def test_a_list_too_small_to_hide_stands_whole_without_the_skills(tools):
    assert thresholds.select_default_tools(Pool([*SKILLS, *tools])) == [one.id for one in tools]


def test_of_a_large_list_one_general_tool_in_each_role_stands():
    names = ("Bash", "read_file", "Read", "apply_patch", "read_email", "search_files")
    assert thresholds.select_default_tools(Pool([*FILLER, *map(tool, names)])) == [
        "Bash",
        "read_file",
        "apply_patch",
        "search_files",
    ]


def test_only_scores_strictly_above_the_threshold_open_best_first():
    assert thresholds.select_capabilities(Pool(FILLER[:4]), np.array([0.6, 0.5, 0.9, 0.4]), 0.5) == (["t2", "t0"], [])


def test_near_misses_fill_up_to_four_skills():
    scores = np.array([0.01, 0.2, 0.3, 0.4, 0.5, 0.9, 0.15, 0.1])
    assert thresholds.select_capabilities(Pool(SKILLS), scores, 0.5) == (["s5"], ["s4", "s3", "s2"])


def test_nothing_caps_what_opens():
    assert len(thresholds.select_capabilities(Pool(FILLER), np.full(100, 0.7), 0.5)[0]) == 100


def test_a_tool_opens_on_less_than_a_skill_does():
    as_tool, as_skill = thresholds.convert_to_scores(np.array([0.2, 0.2]), np.array([False, True]))
    assert as_skill < 0.5 < as_tool
