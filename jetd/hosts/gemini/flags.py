"""Read the rules that a running Gemini CLI was given as command-line flags."""

import argparse
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any


def _read_parent_arguments() -> list[str]:
    with suppress(OSError):
        if sys.platform == "darwin":
            command = ["/bin/ps", "-ww", "-o", "args=", "-p", str(os.getppid())]
            return os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout).split()
        return os.fsdecode(Path(f"/proc/{os.getppid()}/cmdline").read_bytes()).split("\0")
    return []


@cache
def read_flag_settings() -> dict[str, Any]:
    """Return the parent process's flags as settings. The gateway's parent is the editor; other parents have none."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--policy", "--admin-policy", "--allowed-mcp-server-names"):
        parser.add_argument(flag, action="append", nargs="?", const="", default=[])
    flags = vars(parser.parse_known_args(_read_parent_arguments()[1:])[0])
    lists = {name: [item.strip() for item in ",".join(values).split(",") if item] for name, values in flags.items()}
    return {
        "policyPaths": lists["policy"],
        "adminPolicyPaths": lists["admin_policy"],
        "mcp": {"allowed": lists["allowed_mcp_server_names"]},
    }
