"""Pools of several sizes around the README's example tools."""

import json

from jetd.route.pool import Capability, Pool
from tests.support import synthetic_pool
from tests.support.examples import TOOLS


def tool(name, description, schema="", group=""):
    return Capability(f"tool:{name}", "tool", name, description, schema, group)


def skill(name, description, body=""):
    return Capability(f"skill:{name}", "skill", name, description, body=body)


def tools(rows):
    return [tool(row["name"], row["description"], json.dumps(row.get("inputSchema", {}))) for row in rows]


EXAMPLE_TOOLS = tools(TOOLS)
LOGIN = skill(*synthetic_pool.LOGIN_SKILL)
LINEAR = skill("linear", "Create and update issues and projects in Linear, the issue tracker.")
FIVE = Pool([LOGIN, *(one for one in EXAMPLE_TOOLS if one.name in ("bash", "read", "edit", "grep"))])
SMALL = Pool([*EXAMPLE_TOOLS, LOGIN, LINEAR])
LARGE = Pool(
    [*tools(synthetic_pool.tools(200)), *(skill(*one[:2]) for one in synthetic_pool.skills(100)), *SMALL.capabilities]
)
