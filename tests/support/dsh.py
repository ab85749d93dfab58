"""The real dsh, in a temporary home, against a scripted model."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

from tests.support import synthetic_pool
from tests.support.host_environments import install_host
from tests.support.scripted_model import ScriptedModel

_OFFLINE_ROWS = (
    "session-log-deepseek plugin-package-inventory-deepseek session-title-llm "
    "web-fetch-http web-search-deepseek web-deepseek-api"
)
_WEB_ARGUMENTS = ("--host", "127.0.0.1", "--port", "0", "--no-open")
# The wheel has one package of its web page where the importer cannot find it, so this resolves it from elsewhere.
# The expression runs before the row is imported, and leaves the row enabled.
_WEB_PAGE_PATCH = """
- id: workspace-controller
  disabled: !!js |
    !process.getBuiltinModule('module').registerHooks({
      resolve: (name, context, next) => next(name, name !== '@deepseek-ai/dsh-host-directory-picker' ? context : {
        ...context,
        parentURL: context.parentURL.replace(/dsh-web-app.*/, 'dsh-host-directory-picker-native/lib/index.js'),
      }),
    })
"""


class Dsh:
    def __init__(self, home, version="0.2.1rc2"):
        self.home = home
        self.directory = home.user / ".dsh"
        self.skills = self.directory / "skills"
        self.project = home.user / "project"
        self.project.mkdir()
        self.page = home.root / "page.txt"
        self.page.write_text(synthetic_pool.PAGE)
        # Holds the time at which the latest turn began.
        self.turn_mark = home.root / "turn-began"
        self._program = install_host(f"deepseek-harness-runtime-bin=={version}") / "dsh"
        self.rows = [
            *({"id": row, "disabled": True} for row in _OFFLINE_ROWS.split()),
            {"id": "web", "config": {"searchProvider": "fixture", "fetchProvider": "fixture"}},
        ]

    def add_mcp_tools(self, file=None):
        server = {"serverName": "crowd", "transport": "stdio", **synthetic_pool.server(file)}
        self.rows.append({"insert": [{"id": "crowd", "name": "@deepseek-ai/dsh-mcp-client", "config": server}]})

    def select_model(self, name):
        self.rows.append({"id": "agent-default-model", "config": {"provider": "deepseek-official", "model": name}})

    def _build_invocation(self, profile, arguments, url, fixture):
        """Return the keyword arguments of subprocess.Popen."""
        plugin = {"id": "fixture", "name": str(Path(__file__).with_name("dsh_fixture.js"))}
        config = {"page": str(self.page), "turnMark": str(self.turn_mark), **fixture}
        (patch := self.home.root / "patch.yml").write_text(
            json.dumps([*self.rows, {"insert": [{**plugin, "config": config}]}])
        )
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.home.user),
            "TMPDIR": str(self.home.root),
            "DSH_HOME": str(self.directory),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_API_KEY": "dummy",
            "DEEPSEEK_BASE_URL": url,
            "DEEPSEEK_SEARCH_BASE_URL": url,
        }
        command = [self._program, "--profile", profile, "--patch", patch, *arguments]
        return {"args": command, "env": environment, "cwd": self.project, "stdin": subprocess.DEVNULL, "text": True}

    def run(self, profile, arguments, script=(), **fixture):
        with ScriptedModel(*script) as model:
            invocation = self._build_invocation(profile, arguments, model.url, fixture)
            result = subprocess.run(**invocation, capture_output=True, timeout=240)
        result.requests = model.requests
        return result

    def ask(self, task, *script, resume=None, **fixture):
        """Run one headless turn. The result has `requests`, and can be passed as `resume`."""
        session = ["--session-id", json.loads(resume.stdout.splitlines()[0])["sessionId"]] if resume else []
        return self.run("headless", ["--json", *session, task], script, **fixture)

    def ask_in_modes(self, modes, prompts, *script, settings=()):
        """In one web process: save each of `settings`, then send all `prompts` to a new conversation in each mode."""
        return self.run("web", _WEB_ARGUMENTS, script, modes=modes, prompts=prompts, settings=settings)

    @contextlib.contextmanager
    def serve_web_page(self):
        """Run the web profile, and yield the address of its page."""
        (patch := self.home.root / "web-page.yml").write_text(_WEB_PAGE_PATCH)
        with ScriptedModel() as model:
            invocation = self._build_invocation("web", ["--patch", patch, *_WEB_ARGUMENTS], model.url, {})
            with subprocess.Popen(**invocation, stdout=subprocess.PIPE) as process:
                try:
                    yield re.search(r"http://\S+", process.stdout.readline())[0]
                finally:
                    process.terminate()
