"""Install and uninstall a target in this process, and edit the host's files."""

import json

from jetd.install.manifest import InstallManifest
from jetd.install.targets import load_installers
from jetd.install.transaction import install_target, uninstall_target
from jetd.jsonc import to_strict_json


def install_host(host, **options):
    """Install, and return the diff."""
    installer = load_installers()[host]
    installer = type(installer)(**options) if options else installer
    diff = installer.plan_install(InstallManifest(host)).format_diff()
    install_target(host, installer)
    return diff


def uninstall_host(host):
    return uninstall_target(host, load_installers()[host])


def write_file(file, content):
    """Write `content`, as JSON unless it is a string."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
    return file


def read_json(file):
    return json.loads(to_strict_json(file.read_text()))


def list_hook_commands(file):
    """Return the command of each hook in a JSON settings file, by event."""
    hooks = read_json(file)["hooks"]
    return {event: items[-1].get("hooks", [items[-1]])[0]["command"] for event, items in hooks.items()}


def find_files_containing(directory, text):
    files = (path for path in directory.rglob("*") if path.is_file() and "cache/models" not in str(path))
    return [path for path in files if text.encode() in path.read_bytes()]
