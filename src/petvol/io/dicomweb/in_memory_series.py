"""What is kept of a retrieved series, in memory only."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from petvol.core.source import DicomSeries

if TYPE_CHECKING:
    from petvol.io.dicom.header import Instance

_held: "ContextVar[dict[Path, list[Instance]] | None]" = ContextVar("held", default=None)


@dataclass(frozen=True, slots=True)
class InMemory:
    content: bytes = field(repr=False)

    def whole(self) -> BinaryIO:
        return BytesIO(self.content)

    start = whole


@dataclass(frozen=True)
class RetrievedSeries(DicomSeries):
    """It keeps its instances' headers, so that DICOM output need not ask the archive again."""

    headers: dict[Path, InMemory] = field(repr=False, compare=False)


@contextmanager
def retrieving_once() -> "Iterator[dict[Path, list[Instance]]]":
    """Within the block, a series that has been retrieved is not asked for again."""
    held = {} if (outer := _held.get()) is None else outer
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
