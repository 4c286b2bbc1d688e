"""What a user asks for. A request holds no voxels, so it can be stored, hashed or pickled."""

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
from petvol.radiotherapy.options import asks_for_targets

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
    """Measure the contours of an RTSTRUCT, a SEG or a label map without changing them.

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
    """The names of the contours to measure; all by default."""
    resample: bool = False


@dataclass(frozen=True)
class Request:
    """One scan, the lesions wanted from it, and the formats to write them in.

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
    """If empty: the default method, but the protocol's own for a threshold's regions."""
    settings: Settings = field(default_factory=Settings)
    reading: ReadOptions = field(default_factory=ReadOptions)
    formats: tuple[Format, ...] = ()
    """The formats to write besides the NIfTI label map, which is always written."""
    ct: Location | None = None
    """A CT to fuse with the PET, on whose grid the label map and the RTSTRUCT are put."""
    ct_series: str | None = None
    planning: Planning = field(default_factory=Planning)
    label: str | None = None
    """The scan's name in the report's heading."""
    index: str | None = None
    """A link to a page that lists this report among others, relative to the report's folder."""
    lean_mass: LeanMass | None = None
    """The lean mass formula. If it is set, clicks and contours also get PERCIST's figures."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scan", parse_location(self.scan))
        object.__setattr__(self, "ct", self.ct and parse_location(self.ct))

    @property
    def has_targets(self) -> bool:
        """Whether a structure set is written, whose contours must be whole."""
        return "rtstruct" in self.formats or asks_for_targets(self.planning)

    @property
    def masks(self) -> tuple[Location, ...]:
        """The files or folders of contours that the request reads."""
        match self.lesions:
            case Contours(path=path) | Clicks(within=Path() | SeriesAddress() as path):
                return (parse_location(path),)
            case WholeBody(remove_masks=paths, organ_masks=more, proposal_mask=proposals):
                return tuple(parse_location(path) for path in (*paths, *more, proposals) if path)
        return ()
