"""Writing to a terminal. Names, prompts and withheld text come from strangers, and must stay text there."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress


_WIDTH_IN_A_PIPE = 200


def escape_text(text: object) -> str:
    """One line, with control and invisible characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def create_console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _WIDTH_IN_A_PIPE
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def create_download_bars() -> Progress:
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    # In a pipe, a bar would leave nothing but an empty line.
    is_piped = not sys.stderr.isatty()
    return Progress(
        *columns, console=create_console(stderr=True), transient=True, redirect_stdout=False, disable=is_piped
    )


def print_line(line: object, style: str = "") -> None:
    create_console().print(escape_text(line), style=style, soft_wrap=True)


def warn(message: object) -> None:
    print(f"jetd: {escape_text(message)}", file=sys.stderr)


def print_json(value: Any) -> None:
    from jetd.messages import dump_json

    sys.stdout.buffer.write(dump_json(value).encode() + b"\n")
    sys.stdout.buffer.flush()


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], styles: Sequence[str] = ()) -> None:
    """With no headers, the rows stand alone. `styles` has a rich style for each row."""
    from rich.table import Table

    cells = [[escape_text(cell) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False, show_header=bool(headers), row_styles=styles)
    for header in headers or [""] * max(map(len, cells), default=0):
        table.add_column(header, overflow="fold")
    for row in cells:
        table.add_row(*row)
    create_console().print(table)
