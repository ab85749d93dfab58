"""Drive each real host through a conversation, and name the tools with which its agent works."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import tomlkit

from tests.support import editors
from tests.support.dsh import Dsh
from tests.support.hermes import Hermes
from tests.support.scripted_model import Call, ScriptedModel

_SUMMARY = "The user asked a number of things, and each was done."


class HostDriver:
    """One conversation in one host. `servers` maps each name to an entry with `command` and `args`."""

    skills_directory: Path
    project: Path

    def start(self):
        """Return a context manager within which the host takes prompts."""
        return contextlib.nullcontext()

    def send_prompt(self, prompt, script):
        raise NotImplementedError

    def create_load_call(self, name, path, request):
        raise NotImplementedError

    def create_read_call(self, path):
        raise NotImplementedError

    def create_tool_calls(self, server, tool, arguments, request):
        """Return the calls that run an MCP tool that the host itself serves; none if the request does not offer it."""
        raise NotImplementedError

    def create_jetd_calls(self, tool, arguments, request):
        return self.create_tool_calls("jetd", tool, arguments, request)


class EditorDriver(HostDriver):
    editor_class: type[editors.RealEditor]

    def __init__(self, home, servers):
        self.editor = self.editor_class(home)
        self.project, self.skills_directory = self.editor.project, self.editor.directory / "skills"
        self._has_started = False
        self.write_servers(servers)

    def _update_json(self, file, **fields):
        file.write_text(json.dumps(json.loads(file.read_text()) | fields))

    def install_jetd(self):
        self.editor.install_jetd()

    def send_prompt(self, prompt, script):
        self.editor.run(prompt, *script, resume=self._has_started)
        self._has_started = True

    def compact(self):
        self.editor.compact()

    def create_tool_calls(self, server, tool, arguments, request):
        call = self.editor.create_mcp_call(server, tool, arguments)
        return [call] if call.name in request.tools else []

    def create_load_call(self, name, path, request):
        return next(iter(self.create_jetd_calls("load_skill", {"name": name}, request)), None)


class ClaudeDriver(EditorDriver):
    editor_class = editors.Claude

    def write_servers(self, servers):
        self._update_json(self.editor.home.user / ".claude.json", mcpServers=servers)
        permissions = {"allow": [f"mcp__{name}" for name in servers]}
        (self.editor.directory / "settings.json").write_text(json.dumps({"permissions": permissions}))

    def create_load_call(self, name, path, request):
        return Call("Skill", {"skill": name})

    def create_read_call(self, path):
        return Call("Read", {"file_path": str(path)})

    def create_tool_calls(self, server, tool, arguments, request):
        call = self.editor.create_mcp_call(server, tool, arguments)
        if call.name in request.tools:
            return [call]
        return [Call("ToolSearch", {"query": f"select:{call.name}"}), call] if call.name in request.text else []


class CodexDriver(EditorDriver):
    editor_class = editors.Codex

    def write_servers(self, servers):
        file, options = self.editor.directory / "config.toml", {"default_tools_approval_mode": "approve"}
        entries = {name: entry | options | {"required": True} for name, entry in servers.items()}
        settings = tomlkit.parse(file.read_text()).unwrap() | {"mcp_servers": entries}
        file.write_text(tomlkit.dumps(settings | {"sandbox_mode": "danger-full-access"}))

    def install_jetd(self):
        super().install_jetd()
        # Codex keeps its list until a hook has run, so an earlier conversation comes first.
        self.editor.run("Hello.")
        shutil.rmtree(self.editor.directory / "sessions")

    def create_load_call(self, name, path, request):
        return self.create_read_call(path)

    def create_read_call(self, path):
        return Call("exec", f"text((await tools.exec_command({json.dumps({'cmd': f'cat {path}'})})).output)")

    def create_tool_calls(self, server, tool, arguments, request):
        return [self.editor.create_mcp_call(server, tool.replace("-", "_"), arguments)]


class GeminiDriver(EditorDriver):
    editor_class = editors.Gemini

    def write_servers(self, servers):
        self._update_json(self.editor.directory / "settings.json", mcpServers=servers)

    def create_load_call(self, name, path, request):
        return super().create_load_call(name, path, request) or Call("activate_skill", {"name": name})

    def create_read_call(self, path):
        return Call("read_file", {"file_path": str(path)})


class OpenCodeDriver(EditorDriver):
    """One server holds the whole conversation, because starting OpenCode takes seconds."""

    editor_class = editors.OpenCode

    @contextlib.contextmanager
    def start(self):
        with ScriptedModel() as self._model, self.editor.serve(self._model.url) as self._client:
            self._session = self._client.post("/session", json={"title": "Benchmark"}).json()["id"]
            yield

    def send_prompt(self, prompt, script):
        self._model.script[:] = script
        message = {"parts": [{"type": "text", "text": prompt}]}
        self._client.post(f"/session/{self._session}/message", json=message).raise_for_status()

    def compact(self):
        self._model.script[:] = [_SUMMARY]
        self.editor.summarize_session(self._client)

    def write_servers(self, servers):
        entries = {name: {"type": "local", "command": [one["command"], *one["args"]]} for name, one in servers.items()}
        self._update_json(self.editor.directory / "opencode.json", mcp=entries)

    def create_load_call(self, name, path, request):
        return super().create_load_call(name, path, request) or Call("skill", {"name": name})

    def create_read_call(self, path):
        return Call("read", {"filePath": str(path)})


class PluginDriver(HostDriver):
    def create_jetd_calls(self, tool, arguments, request):
        return [Call(tool, arguments)] if tool in request.tools else []

    def create_tool_calls(self, server, tool, arguments, request):
        names = (f"mcp__{server}__{tool}", f"mcp__{server}__{tool.replace('-', '_')}")
        if declared := [name for name in names if name in request.tools]:
            return [Call(declared[0], arguments)]
        described = [name for name in names if f'\\"name\\":\\"{name}\\"' in request.text]
        if described and "call_capability" in request.tools:
            return [Call("call_capability", {"name": described[0], "arguments": arguments})]
        if "tool_search" in request.tools and "find_capabilities" not in request.tools:
            name = {"name": names[1]}
            search = Call("tool_search", {"query": tool.replace("_", " ")})
            return [search, Call("tool_describe", name), Call("tool_call", name | {"arguments": arguments})]
        return []


class DshDriver(PluginDriver):
    def __init__(self, home, servers):
        self.dsh, self._previous = Dsh(home), None
        self.project, self.skills_directory = self.dsh.project, home.user / ".dsh/skills"
        for name, entry in servers.items():
            config = {"serverName": name, "transport": "stdio", **entry}
            self.dsh.rows.append(
                {"insert": [{"id": name + "-mcp", "name": "@deepseek-ai/dsh-mcp-client", "config": config}]}
            )

    def install_jetd(self):
        self.dsh.home.run("install", "dsh", "--yes").check_returncode()

    def send_prompt(self, prompt, script):
        result = self.dsh.ask(prompt, *script, resume=self._previous)
        result.check_returncode()
        self._previous = result

    def compact(self):
        self.dsh.rows.append({"id": "compaction-basic", "config": {"thresholdRatio": 0.008, "retainTokens": 0}})
        self.send_prompt("Go on.", [_SUMMARY] * 4)
        self.dsh.rows.pop()

    def create_load_call(self, name, path, request):
        return Call("skill", {"name": name})

    def create_read_call(self, path):
        return Call("read", {"file_path": str(path)})


class HermesDriver(PluginDriver):
    def __init__(self, home, servers):
        self.hermes, self._servers, self._options = Hermes(home), servers, ()
        self.project, self.skills_directory = home.user, home.user / ".hermes/skills/public"

    def install_jetd(self):
        self.hermes.run_jetd("install", "hermes", "--yes")

    def send_prompt(self, prompt, script):
        settings = {
            "mcp_servers": self._servers,
            "tools": {"tool_search": {"enabled": "on"}},
            # Its reviews run in the background, and would race the end of the process.
            "memory": {"nudge_interval": 0},
            "skills": {"creation_nudge_interval": 0},
            "window": 1_000_000,
        }
        result = self.hermes.ask(prompt, *script, options=self._options, **settings)
        self._options = ("--resume", re.findall(r"session_id: (\S+)", result.stdout + result.stderr)[-1])

    def compact(self):
        """Do nothing: Hermes compacts only a history of at least 48,000 tokens, which one arm would not reach."""

    def create_load_call(self, name, path, request):
        return Call("skill_view", {"name": name})

    def create_read_call(self, path):
        return Call("read_file", {"path": str(path)})


DRIVERS = {
    "claude": ClaudeDriver,
    "codex": CodexDriver,
    "gemini": GeminiDriver,
    "opencode": OpenCodeDriver,
    "dsh": DshDriver,
    "hermes": HermesDriver,
}
