"""Send one conversation's events to `jetd hook`, as a host does."""

import json
import uuid

from tests.support.synthetic_pool import LOGIN_SKILL

LOGIN_PROMPT = f"Use the {LOGIN_SKILL[0]} skill: users cannot sign in."
_PROMPT_EVENTS = {"gemini": "BeforeAgent", "cursor": "beforeSubmitPrompt"}


class HookSession:
    def __init__(self, home, host="claude", cwd=None, **environment):
        self.home, self.host, self.environment = home, host, environment
        self.id, self.cwd = str(uuid.uuid4()), cwd or home.user

    def send_payload(self, payload):
        """Run the hook, require a clean exit, and return its reply."""
        result = self.home.run("hook", self.host, input=payload, environment=self.environment)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout or "{}")

    def send_event(self, name, **fields):
        return self.send_payload({"hook_event_name": name, "session_id": self.id, "cwd": str(self.cwd), **fields})

    def send_prompt(self, text=LOGIN_PROMPT, **fields):
        return self.send_event(_PROMPT_EVENTS.get(self.host, "UserPromptSubmit"), prompt=text, **fields)

    def send_result(self, response, tool="mcp__crowd__read", event="PostToolUse", **fields):
        return self.send_event(event, tool_name=tool, tool_response=response, **fields)


def get_context(reply):
    """Return the text that a reply in any host's format adds for the agent."""
    fields = reply.get("hookSpecificOutput", reply)
    return fields.get("additionalContext", fields.get("additional_context", ""))


def get_replacement(reply):
    return reply["hookSpecificOutput"]["updatedToolOutput"]
