"""The real Hermes, in a temporary home, against a scripted model."""

import contextlib
import socket
import subprocess
from pathlib import Path

import httpx
import yaml

from tests.support import synthetic_pool
from tests.support.environment import wait_until, write_skill
from tests.support.host_environments import install_host
from tests.support.scripted_model import ScriptedModel

_FILLER = "The tide turns twice a day, and the boats rise with it.\n" * 250
_SLASH_COMMANDS = """
import sys
from hermes_cli.plugins import get_plugin_command_handler
for arguments in sys.argv[1:]:
    print(get_plugin_command_handler("jev")(arguments))
"""


def _is_aside(request):
    return any(words in request.text for words in ("Generate a short, descriptive title", "a summarization agent"))


class Hermes:
    def __init__(self, home):
        self.home = home
        self.directory = home.user / ".hermes"
        self.working_directory = home.user
        # The sms extra is only aiohttp, which the gateway's API server needs.
        self.bin = install_host("hermes-agent[mcp,anthropic,sms]==0.19.0")
        plugin = self.directory / "plugins/fixture"
        plugin.mkdir(parents=True)
        (plugin / "plugin.yaml").write_text("name: fixture\n")
        (plugin / "__init__.py").write_text(Path(__file__).with_name("hermes_fixture.py").read_text())
        self.page, self.long_page = self.directory / "page.txt", self.directory / "long-page.txt"
        # Holds the time at which the latest turn began.
        self.turn_mark = self.directory / "turn-began"
        self.page.write_text(synthetic_pool.PAGE)
        self.long_page.write_text(f"{_FILLER}{synthetic_pool.PAGE}\n{_FILLER}")
        write_skill(self.directory / "skills/coding", *synthetic_pool.LOGIN_SKILL)
        self.config = self.directory / "config.yaml"
        self.config.write_text("plugins:\n  enabled:\n  - fixture\n")

    def add_skills(self, count=299):
        for skill in list(synthetic_pool.skills())[:count]:
            write_skill(self.directory / "skills/chores", *skill)

    def run_jetd(self, *arguments):
        result = self.home.run(*arguments, environment={"PATH": f"{self.bin}:/usr/bin:/bin"})
        assert result.returncode == 0, result.stderr
        return result.stdout

    def wait_for_indexing(self, tools):
        """Index the pool beforehand, since on a loaded machine that takes longer than the plugin waits."""
        directories = [str(self.directory / "skills")]
        self.home.client.route("warm up", pool=tools, host="hermes", skill_dirs=directories, private=True)

    def _build_invocation(self, program, *arguments, **variables):
        """Return the keyword arguments of subprocess.Popen."""
        # Neither JETD_HOME nor a PATH to jetd: the plugin has to know both from its install.
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.home.user), "TMPDIR": str(self.home.root), **variables}
        options = {"env": environment, "cwd": self.working_directory, "stdin": subprocess.DEVNULL, "text": True}
        return {"args": [self.bin / program, *arguments], **options}

    def run_program(self, program, *arguments, **variables):
        invocation = self._build_invocation(program, *arguments, **variables)
        return subprocess.run(**invocation, capture_output=True, timeout=240)

    def run_slash_commands(self, *commands, **variables):
        return self.run_program("python", "-c", _SLASH_COMMANDS, *commands, **variables).stdout

    def write_config(self, model, api_mode="chat_completions", window=128_000, mcp=False, **settings):
        provider = {"name": "scripted", "base_url": f"{model.url}/v1", "api_key": "dummy", "api_mode": api_mode}
        settings = {
            "plugins": yaml.safe_load(self.config.read_text())["plugins"],
            "custom_providers": [provider],
            "model": {"provider": "custom:scripted", "default": "mock", "context_length": window},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False, "allow_private_urls": True},
            "model_catalog": {"enabled": False},
            "web": {"backend": "fixture"},
            "mcp_servers": {"crowd": synthetic_pool.server()} if mcp else {},
            "mcp_discovery_timeout": 60,
            **settings,
        }
        self.config.write_text(yaml.safe_dump(settings))

    def ask(self, task, *script, options=(), **settings):
        """Run one turn. The result has `requests`."""
        with ScriptedModel(*script, is_aside=_is_aside) as model:
            self.write_config(model, **settings)
            result = self.run_program("hermes", "chat", "--yolo", "-Q", "-q", task, *options)
        result.requests = model.requests
        return result

    @contextlib.contextmanager
    def run_gateway(self, *script, **settings):
        """Yield a function that sends a chat's prompts to the gateway's API server, and returns the model's request."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        key = "test-key-" * 5
        variables = {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": key, "API_SERVER_PORT": str(port)}
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"authorization": f"Bearer {key}"},
            timeout=240,
            trust_env=False,
        )

        def is_listening():
            assert process.poll() is None, "the gateway exited"
            with contextlib.suppress(httpx.ConnectError):
                return client.get("/health").is_success

        def send_chat(*prompts):
            turns = [({"role": "user", "content": text}, {"role": "assistant", "content": "Done."}) for text in prompts]
            messages = [message for turn in turns for message in turn][:-1]
            client.post("/v1/chat/completions", json={"messages": messages}).raise_for_status()
            return model.requests[-1]

        with client, ScriptedModel(*script, is_aside=_is_aside) as model:
            self.write_config(model, **settings)
            with subprocess.Popen(**self._build_invocation("hermes", "gateway", "run", **variables)) as process:
                try:
                    wait_until(is_listening, 120)
                    yield send_chat
                finally:
                    process.kill()
