"""Return an item's error as a value, so that the other items still run."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from petvol.core.errors import PetvolError

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Why an item has no result."""

    reason: str
    trace: str = ""
    """The traceback, if the cause was a bug rather than bad input."""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        if isinstance(error, PetvolError):
            return cls(error.message)
        if isinstance(error, MemoryError):
            return cls("Memory ran out. Run fewer jobs at once, or on a larger machine.")
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def attempt(function: Callable[[Item], Result], item: Item) -> Result | Failure:
    try:
        return function(item)
    except Exception as error:
        return Failure.of(error)
