"""A scripted agent that gets what a turn needs in the cheapest way that its request offers."""

import re
from collections import Counter

from jetd.route.messages import PREFIX

# Gemini CLI takes repeated text for a loop.
_REPLY = " ".join(f"step{index * 7919 % 10_000}" for index in range(80))[:648]
_MAX_STEPS = 12
_PLACEHOLDERS = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def format_body_marker(name):
    return f"End of the steps of {name}."


class ScriptedAgent:
    def __init__(self, driver, scenario, *, has_jetd):
        self._driver, self._scenario, self._has_jetd = driver, scenario, has_jetd
        self.counts = Counter()

    def create_script(self, turn, file):
        """Return the steps of a ScriptedModel. `file` is what the agent reads, if the turn needs that."""
        steps = self._play(turn, file)
        next(steps)
        return [steps.send] * _MAX_STEPS

    def _play(self, turn, file):
        request = yield
        if turn.skill:
            request = yield from self._load_skill(turn.skill["name"], request)
        if turn.tool:
            request = yield from self._call_tool(*turn.tool, request)
        if turn.needed_text:
            request = yield from self._read_missing_text(turn, request)
        if turn.reads_file:
            yield self._driver.create_read_call(file)
        while True:
            yield _REPLY

    def _send_calls(self, calls, request):
        for call in calls:
            request = yield call
        return request

    def _search(self, query, request):
        self.counts["searches"] += 1
        calls = self._driver.create_jetd_calls("find_capabilities", {"query": query}, request)
        return (yield from self._send_calls(calls, request))

    def _load_skill(self, name, request):
        is_loaded = format_body_marker(name) in request.text
        entry = re.compile(rf"{re.escape(PREFIX)}[^\\]*:(?:\\n- (?:[^\\]|\\[^n])*)*?\\n- {re.escape(name)}(?![\w-])")
        is_offered = is_loaded or bool(entry.search(request.text))
        # A host that keeps its own list with descriptions offers every skill.
        is_listed = not self._has_jetd or len(self._scenario.skills) <= 10
        self.counts.update(skill_turns=1, offered=is_offered or is_listed, pasted=is_loaded)
        if not is_loaded:
            if not (is_offered or is_listed):
                request = yield from self._search(name.replace("-", " "), request)
            request = yield self._driver.create_load_call(
                name, self._driver.skills_directory / name / "SKILL.md", request
            )
            self.counts["failures"] += format_body_marker(name) not in request.text
        return request

    def _call_tool(self, server, tool, request):
        (schema,) = (one["inputSchema"] for one in self._scenario.servers[server] if one["name"] == tool)
        properties = {name: schema["properties"][name] for name in schema.get("required", ())}
        arguments = {name: _PLACEHOLDERS.get(str(one.get("type")), "example") for name, one in properties.items()}
        calls = self._create_tool_calls(server, tool, arguments, request)
        self.counts.update(tool_turns=1, tools_ready=bool(calls))
        if not calls:
            request = yield from self._search(tool, request)
            calls = self._create_tool_calls(server, tool, arguments, request)
        self.counts["failures"] += not calls
        return (yield from self._send_calls(calls, request))

    def _create_tool_calls(self, server, tool, arguments, request):
        if calls := self._driver.create_tool_calls(server, tool, arguments, request):
            return calls
        if not re.search(rf'"name\\*": ?\\*"{server}__{re.escape(tool)}\\', request.text):
            return []
        return self._driver.create_jetd_calls(
            "call_tool", {"name": f"{server}__{tool}", "arguments": arguments}, request
        )

    def _read_missing_text(self, turn, request):
        """Charge one more request if the page lost its answer."""
        self.counts.update(pages=1, lost_answers=turn.needed_text not in request.text)
        if turn.needed_text in request.text:
            return request
        result_id = re.findall(r'result_id[=:\\" ]+(\w{6,})', request.text)[-1:]
        arguments = {"result_id": "".join(result_id), "query": turn.needed_text}
        return (yield from self._send_calls(self._driver.create_jetd_calls("read_result", arguments, request), request))
