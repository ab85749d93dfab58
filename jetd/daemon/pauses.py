"""The projects in which the user has paused jetd."""

from collections.abc import Iterable
from pathlib import Path

from jetd.daemon.choices import ChoicesFile
from jetd.errors import BadInput

_ROOT_DIRECTORY = "/"


class PausedProjects:
    def __init__(self, choices: ChoicesFile) -> None:
        self._choices = choices
        self.paused = choices.get_items("paused")

    def is_paused(self, cwd: str) -> bool:
        if not self.paused:
            return False
        directory = Path(cwd or _ROOT_DIRECTORY).resolve()
        return any(directory.is_relative_to(project) for project in self.paused)

    def pause_project(self, project: str) -> None:
        """Pause `project`, or every project if it is empty."""
        self._store_projects(self.paused | {_resolve_project(project)})

    def resume_project(self, project: str) -> None:
        """Resume `project`, or every project if it is empty."""
        self._store_projects(self.paused - {_resolve_project(project)} if project else ())

    def _store_projects(self, projects: Iterable[str]) -> None:
        self._choices.store_items(paused=projects)
        self.paused = frozenset(projects)


def _resolve_project(project: str) -> str:
    directory = Path(project or _ROOT_DIRECTORY)
    if not directory.is_absolute():
        raise BadInput("project must be an absolute path")
    return str(directory.resolve())
