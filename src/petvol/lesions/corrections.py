"""A reader's corrections to a click."""

from dataclasses import dataclass

from petvol.core.grid import Point


@dataclass(frozen=True)
class Corrections:
    """Extra hints that tell a method which tissue a click means. See `petvol.delineate`.

    Attributes
    ----------
    include, exclude
        Points in LPS mm that the lesion must contain, and points that it must not.
    about_ml
        The rough volume of the lesion that is meant.

    Examples
    --------
    >>> from petvol import pipeline
    >>> second = pipeline.Corrections(include=[(28.6, 49.5, 0)])
    >>> pipeline.Clicks(((57.2, 0, 0),), corrections=(second,)).corrections[0].include
    ((28.6, 49.5, 0),)
    """

    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    about_ml: float | None = None

    def __post_init__(self) -> None:
        for name in ("include", "exclude"):  # as tuples, so that it can be hashed
            object.__setattr__(self, name, tuple(map(tuple, getattr(self, name))))

    def __bool__(self) -> bool:
        return self != Corrections()
