"""Storage of the user's persistent choices: paused projects and allowed texts."""

from collections.abc import Iterable
from typing import Any, Literal

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file


class ChoicesFile:
    """`choices.json`. If it is unreadable, `error` says why and it is never overwritten."""

    def __init__(self) -> None:
        self._path = paths.get_state_dir() / "choices.json"
        self.error: str | None = None
        try:
            self._fields = self._read_fields()
        except JetdError as error:
            self._fields, self.error = {}, str(error)

    def get_items(self, key: Literal["paused", "allowed", "variants"]) -> frozenset[str]:
        return frozenset(self._fields.get(key, ()))

    def store_items(self, **items: Iterable[str]) -> None:
        if self.error:
            raise JetdError(f"{self.error}; repair or delete it, then run `jetd stop`")
        fields = {"paused": [], "allowed": [], **self._fields, **{key: sorted(value) for key, value in items.items()}}
        try:
            write_state_file(self._path, fields)
        except OSError as error:
            raise JetdError(f"cannot write {self._path}: {error.strerror}") from None
        self._fields = fields

    def _read_fields(self) -> dict[str, Any]:
        fields = read_state_file(self._path)
        for key in ("paused", "allowed", "variants"):
            items = fields.get(key, [])
            if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
                raise JetdError(f"cannot read {self._path}: {key} is not a list of strings")
        return fields
