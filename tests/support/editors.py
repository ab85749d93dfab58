"""The real editors, installed from npm, in a temporary home and against a scripted model."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import tomlkit
from filelock import FileLock

from tests.support import synthetic_pool
from tests.support.environment import REPOSITORY, wait_until, write_skill
from tests.support.scripted_model import Call, ScriptedModel

PROMPT = "Users cannot sign in since yesterday and lose their session. Find out why."
SYNTHETIC_SERVER = {"command": sys.executable, "args": [synthetic_pool.__file__]}
# Read before any test moves HOME, where npm keeps its settings and its cache.
OUTER_ENVIRONMENT = dict(os.environ)


class RealEditor:
    """Run one editor. A subclass defines its configuration, command line and compaction."""

    def __init__(self, home):
        self.home = home
        self.project = home.user / "project"
        (self.project / ".git").mkdir(parents=True)
        self.directory = home.user / self.directory_name
        self.directory.mkdir(parents=True)
        self.program = self._install_program()
        self.path = f"{self.program.parent}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        self.configure()

    def _install_program(self):
        directory = REPOSITORY / ".cache/editors" / f"{self.host}-{self.package.rpartition('@')[2]}"
        with FileLock(f"{directory}.lock"):
            if not (directory / "node_modules/.package-lock.json").exists():
                options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", directory]
                subprocess.run(["npm", "install", *options, self.package], check=True, env=OUTER_ENVIRONMENT)
        return min(directory.glob(f"node_modules/{self.program_in_package}"), key=lambda path: len(str(path)))

    def add_skills(self, count=300):
        for skill in synthetic_pool.skills(count):
            write_skill(self.directory / "skills", *skill)
        if self.home.pid:
            wait_until(
                lambda: (
                    f"skill:{skill[0]}"
                    in self.home.client.route(skill[1], host=self.host, cwd=str(self.project)).scores
                )
            )

    def install_jetd(self, *flags):
        result = self.home.run("install", self.host, "--yes", *flags, environment={"PATH": self.path})
        assert result.returncode == 0, result.stderr

    def run(self, prompt, *script, resume=False):
        """Send `prompt` to a model that follows `script`, and return the requests that it received."""
        with ScriptedModel(*script) as model:
            arguments, variables = self.build_invocation(model.url, prompt, resume)
            self.run_command(*arguments, url=model.url, **variables)
        assert model.requests, self.output
        return model.requests

    def build_environment(self, url, variables):
        # Whatever else the editor tries to reach ends on loopback.
        proxy = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1,localhost"}
        return {"PATH": self.path, "HOME": str(self.home.user), "TMPDIR": str(self.home.root), **proxy, **variables}

    def run_command(self, *arguments, url, **variables):
        environment = self.build_environment(url, variables)
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 240}
        result = subprocess.run([self.program, *arguments], env=environment, cwd=self.project, **options)
        self.output = result.stdout + result.stderr
        return result


class Claude(RealEditor):
    host = "claude"
    package = "@anthropic-ai/claude-code@2.1.359"
    program_in_package = "@anthropic-ai/claude-code-*/claude"
    directory_name = ".claude"

    def configure(self):
        (self.home.user / ".claude.json").write_text(json.dumps({"mcpServers": {"crowd": SYNTHETIC_SERVER}}))

    def build_invocation(self, url, prompt, resume):
        variables = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_CONNECTION_NONBLOCKING": "false",
        }
        options = ["--allowedTools", "mcp__crowd,mcp__jetd,Skill", "--output-format", "stream-json", "--verbose"]
        return ["-p", prompt, *options, *["--continue"] * resume], variables

    def run_prompts(self, prompts, *script):
        """Send `prompts` in turn to one process, and return the requests that the model received."""
        with ScriptedModel(*script) as model:
            (flag, _, *options), variables = self.build_invocation(model.url, "", resume=False)
            command = [self.program, flag, *options, "--input-format", "stream-json"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            environment = self.build_environment(model.url, variables)
            with subprocess.Popen(command, env=environment, cwd=self.project, **pipes) as process:
                for prompt in prompts:
                    message = {"type": "user", "message": {"role": "user", "content": prompt}}
                    print(json.dumps(message), file=process.stdin, flush=True)
                    next(line for line in process.stdout if json.loads(line)["type"] == "result")
                process.communicate()
        return model.requests

    def create_mcp_call(self, server, tool, arguments):
        return Call(f"mcp__{server}__{tool}", arguments)

    def compact(self):
        self.run("/compact", "<summary>The user asked something.</summary>", resume=True)


class Codex(RealEditor):
    host = "codex"
    package = "@openai/codex@0.177.4"
    program_in_package = "@openai/codex-*/vendor/*/bin/codex"
    directory_name = ".codex"
    trusts_hooks = True

    def configure(self):
        settings = {
            "model_provider": "mock",
            "model_providers": {"mock": {"name": "mock", "env_key": "MOCK_KEY", "wire_api": "responses"}},
            "analytics": {"enabled": False},
            "mcp_servers": {"crowd": {**SYNTHETIC_SERVER, "default_tools_approval_mode": "approve", "required": True}},
        }
        (self.directory / "config.toml").write_text(tomlkit.dumps(settings))
        self.overrides = []

    def build_invocation(self, url, prompt, resume):
        overrides = [f'model_providers.mock.base_url="{url}/v1"', *self.overrides]
        options = [
            "--skip-git-repo-check",
            *["--dangerously-bypass-hook-trust"] * self.trusts_hooks,
            *(f"--config={one}" for one in overrides),
        ]
        return ["exec", *options, *["resume", "--last"] * resume, prompt], {"MOCK_KEY": "dummy"}

    def create_mcp_call(self, server, tool, arguments):
        return Call("exec", f"text(await tools.mcp__{server}__{tool}({json.dumps(arguments)}))")

    def compact(self):
        self.overrides = ["model_auto_compact_token_limit=1"]
        self.run("Go on.", "The user asked something.", resume=True)
        self.overrides = []


class Gemini(RealEditor):
    host = "gemini"
    package = "@google/gemini-cli@0.72.0"
    program_in_package = ".bin/gemini"
    directory_name = ".gemini"
    approval_flags = ("--yolo",)

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "mcpServers": {"crowd": {**SYNTHETIC_SERVER, "includeTools": ["list_marina_records"]}},
        }
        (self.directory / "settings.json").write_text(json.dumps(settings, indent=2))

    def build_invocation(self, url, prompt, resume):
        variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return ["-m", "gemini-2.5-pro", *self.approval_flags, "-p", prompt, *["--resume", "latest"] * resume], variables

    def create_mcp_call(self, server, tool, arguments):
        return Call(f"mcp_{server}_{tool}", arguments)

    def compact(self):
        settings = json.loads((self.directory / "settings.json").read_text())
        (self.directory / "settings.json").write_text(
            json.dumps(settings | {"model": {"compressionThreshold": 0.00001}})
        )
        self.run("Go on.", *["<state_snapshot>The user asked something.</state_snapshot>"] * 2, resume=True)
        (self.directory / "settings.json").write_text(json.dumps(settings))


class OpenCode(RealEditor):
    host = "opencode"
    package = "opencode-ai@1.19.6"
    program_in_package = "opencode-*-*/bin/opencode"
    directory_name = ".config/opencode"

    def configure(self):
        server = {"type": "local", "command": [SYNTHETIC_SERVER["command"], *SYNTHETIC_SERVER["args"]]}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "{env:MOCK_URL}/v1", "apiKey": "dummy"},
            "models": {"mock": {}},
        }
        settings = {"model": "mock/mock", "provider": {"mock": provider}, "mcp": {"crowd": server}, "autoupdate": False}
        (self.directory / "opencode.json").write_text(json.dumps(settings, indent=2))

    def build_invocation(self, url, prompt, resume):
        variables = {
            "MOCK_URL": url,
            "OPENCODE_DISABLE_MODELS_FETCH": "true",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "true",
            "npm_config_offline": "true",
        }
        return ["run", "--title", "Test", *["--continue"] * resume, prompt], variables

    def create_mcp_call(self, server, tool, arguments):
        return Call(f"{server}_{tool}", arguments)

    @contextlib.contextmanager
    def serve(self, url):
        """Run OpenCode as a server whose model is at `url`, and yield an HTTP client of it."""
        command = [self.program, "serve", "--hostname", "127.0.0.1", "--port", "0"]
        environment = self.build_environment(url, self.build_invocation(url, "", resume=True)[1])
        with subprocess.Popen(command, env=environment, cwd=self.project, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = next(line.split()[-1] for line in server.stdout if "listening on" in line)
                with httpx.Client(base_url=address, timeout=240, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()

    def summarize_session(self, client):
        session = client.get("/session").json()[0]["id"]
        client.post(f"/session/{session}/summarize", json={"providerID": "mock", "modelID": "mock"}).raise_for_status()

    def compact(self):
        with ScriptedModel("The user asked something.") as model, self.serve(model.url) as client:
            self.summarize_session(client)


class Copilot(RealEditor):
    host = "copilot"
    package = "@github/copilot@1.0.102"
    program_in_package = "@github/copilot-*/copilot"
    directory_name = ".copilot"

    def configure(self):
        server = {"type": "local", **SYNTHETIC_SERVER, "tools": ["list_marina_records"]}
        (self.directory / "mcp-config.json").write_text(json.dumps({"mcpServers": {"crowd": server}}))

    def build_invocation(self, url, prompt, resume):
        variables = {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "mock",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            # The program unpacks itself on first use, which every test would otherwise repeat.
            "COPILOT_CACHE_HOME": str(self.program.parent / "unpacked"),
        }
        return ["-p", prompt, "--allow-all-tools", *["--continue"] * resume], variables

    def create_mcp_call(self, server, tool, arguments):
        return Call(f"{server}-{tool}", arguments)

    def compact(self):
        self.run("/compact", "The user asked something.", resume=True)


EDITORS = {editor.host: editor for editor in (Claude, Codex, Gemini, OpenCode, Copilot)}
