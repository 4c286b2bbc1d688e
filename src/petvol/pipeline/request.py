"""What a user asks for. A request holds no voxels, so it can be stored, hashed or sent away."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from petvol.core.box import Box
from petvol.core.grid import Point
from petvol.core.location import Location, SeriesAddress, parse_location
from petvol.core.planning import Planning
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.lesions.corrections import Corrections
from petvol.lesions.protocol import LeanMass, WholeBody

Format = Literal["nifti", "seg", "rtstruct", "sr"]


@dataclass(frozen=True)
class Clicks:
    """Delineate the lesion at each point, given in LPS mm.

    Examples
    --------
    >>> from petvol import pipeline
    >>> pipeline.Clicks(((57.2, 0, 0), (28.6, 49.5, 0)), names=("Tumour", "Node")).names
    ('Tumour', 'Node')
    """

    points: tuple[Point, ...]
    within: Box | Location | None = None
    """A box, or a file of contours, that confines every lesion."""
    names: tuple[str, ...] = ()
    """One for each point; a missing or empty one becomes "Lesion" and its number."""
    corrections: tuple[Corrections, ...] = ()
    """One for each point, or for the first few."""


@dataclass(frozen=True)
class Contours:
    """Measure the contours of an RTSTRUCT, a SEG or a label map as they are.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import pipeline
    >>> contours = pipeline.Contours(Path("rtstruct.dcm"), names=("GTV",))
    >>> [path.name for path in pipeline.Request(Path("scan"), contours).masks]
    ['rtstruct.dcm']
    """

    path: Location
    names: tuple[str, ...] = ()
    """Which of them; all by default."""
    resample: bool = False


@dataclass(frozen=True)
class Request:
    """One scan, the lesions wanted from it, and the forms to write them in.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import pipeline
    >>> clicks = pipeline.Clicks(((57.2, 0, 0),))
    >>> request = pipeline.Request(Path("scan"), clicks, ("t50",), reading={"weight_kg": 71})
    >>> pipeline.run(request).image.source.weight_kg
    71...
    """

    scan: Location
    lesions: Clicks | Contours | WholeBody
    methods: tuple[str, ...] = ()
    """If empty: the default method for clicks, and the protocol's own for the whole body."""
    settings: Settings = field(default_factory=Settings)
    reading: ReadOptions = field(default_factory=ReadOptions)
    formats: tuple[Format, ...] = ()
    """Written besides the NIfTI label map, which always is."""
    ct: Location | None = None
    """A CT on whose grid the label map and the RTSTRUCT are put."""
    ct_series: str | None = None
    planning: Planning = field(default_factory=Planning)
    label: str | None = None
    """What the report calls the scan."""
    index: str | None = None
    """The address of a page that lists this report among others, from the report's folder."""
    lean_mass: LeanMass | None = None
    """Asks for PERCIST's figures, by this formula, from clicks and contours too."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scan", parse_location(self.scan))
        object.__setattr__(self, "ct", self.ct and parse_location(self.ct))

    @property
    def masks(self) -> tuple[Location, ...]:
        """The files or folders of contours that it reads."""
        match self.lesions:
            case Contours(path=path) | Clicks(within=Path() | SeriesAddress() as path):
                return (parse_location(path),)
            case WholeBody(remove_masks=paths, organ_masks=more):
                return tuple(map(parse_location, (*paths, *more)))
        return ()
