"""Edit TOML. Every other byte is preserved, and removing an addition restores the original bytes.

tomlkit keeps comments, but it writes its own line endings and leaves blank lines behind. So its output is only the
reference: a plain insertion or deletion of text is used wherever that parses to the same data.
"""

import contextlib
import re
import tomllib
from collections.abc import Container, Iterable
from typing import Any

import tomlkit

from jetd.install.json_file import Keys


class TomlFile:
    """A TOML document, whose `keys` are a table and a name in it. Any other `text` raises ValueError."""

    def __init__(self, text: str) -> None:
        self._bom = "\ufeff" if text.startswith("\ufeff") else ""
        self._text = text.removeprefix(self._bom)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.data = tomllib.loads(self._text)

    @property
    def text(self) -> str:
        return self._bom + self._text

    def add(self, keys: Keys, value: Any, *, last: Container[str] = ()) -> None:
        table, name = map(str, keys)
        document = tomlkit.parse(self._text)
        document.setdefault(table, tomlkit.table(is_super_table=isinstance(value, dict)))[name] = value
        section, line = self._render_entry(table, name, value)
        under_header = re.sub(rf"(?m)^\[{table}\][^\r\n]*", lambda header: header[0] + line, self._text, count=1)
        self._select_text(tomlkit.dumps(document), (self._text + section, under_header))

    def remove(self, keys: Keys) -> None:
        table, name = map(str, keys)
        additions = self._render_entry(table, name, self.data[table][name])
        document: Any = tomlkit.parse(self._text)
        del document[table][name]
        self._select_text(tomlkit.dumps(document), (self._text.replace(addition, "", 1) for addition in additions))

    def replace(self, keys: Keys, value: Any) -> None:
        self.remove(keys)
        self.add(keys, value)

    def _render_entry(self, table: str, name: str, value: Any) -> tuple[str, str]:
        """Render the value as a section, and as a line in `table`."""
        header, fields = (f"{table}.{name}", value) if isinstance(value, dict) else (table, {name: value})
        section = ["", f"[{header}]  # jetd", *(_render_line(*field) for field in fields.items()), ""]
        return self._newline.join(section), self._newline + _render_line(name, value)

    def _select_text(self, reference: str, candidates: Iterable[str]) -> None:
        expected = _parse_without_empty_tables(reference)
        self._text = next((text for text in candidates if _parse_without_empty_tables(text) == expected), reference)
        self.data = tomllib.loads(self._text)


def _render_line(name: str, value: Any) -> str:
    if isinstance(value, dict):
        fields, value = value, tomlkit.inline_table()
        value.update(fields)
    return f"{name} = {tomlkit.item(value).as_string()}"


def _parse_without_empty_tables(text: str) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError):
        return {key: value for key, value in tomllib.loads(text).items() if value != {}}
    return None
