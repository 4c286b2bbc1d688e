"""Printing: a table for a person, or JSON for a program."""

import json
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path

from petvol.core.errors import Message, as_flags
from petvol.core.formatting import format_value


def print_table(rows: Sequence[Mapping[str, object]], *, as_json: bool = False) -> None:
    """Print rows under their keys. For a person, columns with no value at all are left out."""
    if as_json:
        print_json(rows)
        return
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        if any(value not in (None, "") for value in values):
            cells = [key, *(_printable(format_value(value)) for value in values)]
            align = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
            width = max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def print_facts(facts: Sequence[tuple[str, object]]) -> None:
    """Print each (name, value) on a line of its own."""
    width = max((len(name) for name, _ in facts), default=0)
    for name, value in facts:
        print(_printable(f"{name:{width}}  {as_flags(format_value(value))}"))


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


def print_note(*sentences: str | None) -> None:
    """Tell the user something on stderr, so that stdout can be piped to another program."""
    sys.stdout.flush()
    print(_printable(as_flags(*sentences)), file=sys.stderr)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_note(record.msg if isinstance(record.msg, Message) else record.getMessage())


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print the warnings that the library logs."""
    log, handler = logging.getLogger("petvol"), _NoteHandler(logging.WARNING)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def c_libraries_silenced() -> Iterator[None]:
    """Discard what C libraries write to the process's stderr. Python's `sys.stderr` still shows."""
    with ExitStack() as undo:
        if stderr := sys.__stderr__:  # a windowed program has none
            saved = undo.enter_context(
                os.fdopen(os.dup(2), "w", 1, stderr.encoding, "backslashreplace")
            )
            if sys.stderr is stderr:
                undo.enter_context(redirect_stderr(saved))
            undo.callback(os.dup2, saved.fileno(), 2)
            os.dup2(undo.enter_context(Path(os.devnull).open("wb")).fileno(), 2)
        yield


def _printable(text: str) -> str:
    """Replace control characters, so that a header or a file name cannot control the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
