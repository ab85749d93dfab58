"""Apply a target's plan without losing an edit that another program or another install saves meanwhile."""

from collections.abc import Callable

from filelock import FileLock

from jetd import paths
from jetd.environment import get_environment_file, save_user_environment
from jetd.install.manifest import InstallManifest, get_manifest_directory
from jetd.install.plan import ConcurrentEdit, Installer, Plan, read_if_present

_LOCK_TIMEOUT_SECONDS = 300
_MAX_ATTEMPTS = 8


def create_install_lock(timeout: float = _LOCK_TIMEOUT_SECONDS) -> FileLock:
    return FileLock(paths.get_run_dir() / "install.lock", timeout=timeout)


def apply_current_plan(target: str, create_plan: Callable[[InstallManifest], Plan], *, removing: bool = False) -> Plan:
    """Plan from the files as they are now, apply that plan and return it. The caller holds the install lock."""
    plan = create_plan(InstallManifest(target))
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        # Read before planning: a file that still has this content is the one that the plan was made from.
        contents = {path: read_if_present(path) for path in plan.files}
        manifest = InstallManifest(target)
        plan = create_plan(manifest)
        try:
            if not plan.files.keys() <= contents.keys():
                raise ConcurrentEdit(f"another program keeps changing the settings of {target}")
            plan.apply(manifest, contents)
        except ConcurrentEdit:
            if attempt == _MAX_ATTEMPTS:
                raise
        else:
            break
        finally:
            # Also after a failure, so that an uninstall can undo the files that were written.
            if not removing:
                manifest.save()
    if removing:
        manifest.discard()
    return plan


def install_target(target: str, installer: Installer) -> Plan:
    with create_install_lock():
        save_user_environment()
        return apply_current_plan(target, installer.plan_install)


def uninstall_target(target: str, installer: Installer) -> Plan:
    with create_install_lock():
        plan = apply_current_plan(target, installer.plan_uninstall, removing=True)
        if not any(get_manifest_directory().glob("*.json")):
            get_environment_file().unlink(missing_ok=True)
        return plan
