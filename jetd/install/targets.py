"""List the install targets."""

from jetd.hosts import list_hosts, load_installer
from jetd.install import service
from jetd.install.plan import Installer


def load_installers() -> dict[str, Installer]:
    hosts = {host: installer for host in list_hosts() if (installer := load_installer(host))}
    return {**hosts, "service": service.INSTALLER}
