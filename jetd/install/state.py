"""Tell the hooks what `jetd install` set up in an editor. These functions may run in the daemon."""

import contextlib
from typing import NamedTuple

from filelock import Timeout

from jetd.errors import JetdError
from jetd.files import read_state_file
from jetd.hosts import load_installer
from jetd.install.editor import Editor
from jetd.install.entries import SettingsFiles, get_value
from jetd.install.manifest import InstallManifest
from jetd.install.transaction import apply_current_plan, create_install_lock
from jetd.skills.context import get_install_record_path


class InstallState(NamedTuple):
    # The editor's settings now omit its skill list, or the descriptions in it.
    is_trimmed: bool = False
    # The agent has `jetd mcp`, and so read_result.
    has_server: bool = False


def load_installed_editor(host: str) -> Editor | None:
    """Return an installed editor's installer, with the variables of the install instead of this process's."""
    installer, record = load_installer(host), read_state_file(get_install_record_path(host))
    return type(installer)(record.get("variables", {})) if record and isinstance(installer, Editor) else None


def read_install_state(host: str) -> InstallState:
    """Read the install record and one settings file. A missing or unreadable install has the defaults."""
    with contextlib.suppress(JetdError, OSError):
        record = read_state_file(get_install_record_path(host))
        if editor := load_installed_editor(host):
            # Release 0.1.0 always added the server.
            return InstallState(_is_trimmed(editor), record.get("has_server", True))
    return InstallState()


def _is_trimmed(editor: Editor) -> bool:
    for setting in editor.list_trim_settings()[-1:]:
        with contextlib.suppress(JetdError), SettingsFiles(InstallManifest(editor.host)).edit(setting.file) as file:
            return bool(get_value(file, setting.keys) == setting.value)
    return False


def apply_deferred_trim(host: str) -> None:
    """Trim the skill list of an editor that kept it until a hook had run. A failure is retried at the next call."""
    with contextlib.suppress(JetdError, OSError, Timeout):
        record = read_state_file(get_install_record_path(host))
        if record.get("is_trim_deferred") and (editor := load_installed_editor(host)):
            with create_install_lock(timeout=0):
                apply_current_plan(host, editor.plan_deferred_trim)
