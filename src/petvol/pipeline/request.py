"""What a user asks for. A request holds no voxels, so it can be stored, hashed or sent away."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from petvol.core.box import Box
from petvol.core.grid import Point
from petvol.core.planning import Planning
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings

Format = Literal["nifti", "seg", "rtstruct", "sr"]
LeanMass = Literal["lbm", "james", "james128"]


@dataclass(frozen=True)
class Corrections:
    """What a reader adds to a click, to say which tissue is meant. See `petvol.delineate`.

    Attributes
    ----------
    include, exclude
        Points in LPS mm that the lesion must hold, and must not.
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
    within: Box | Path | None = None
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

    path: Path
    names: tuple[str, ...] = ()
    """Which of them; all by default."""
    resample: bool = False


@dataclass(frozen=True)
class WholeBody:
    """Preselect every hot region, then apply the reader's corrections. Points are in LPS mm.

    Examples
    --------
    >>> from petvol import pipeline
    >>> pipeline.WholeBody(threshold_suv=2.5, remove_organs=True).method
    'suv2.5'
    """

    remove: tuple[int, ...] = ()
    """Regions to remove, by their numbers among the `preselection`."""
    remove_at: tuple[Point, ...] = ()
    remove_masks: tuple[Path, ...] = ()
    """Organ masks, on any grid. A region goes if most of its uptake lies inside them."""
    organs: tuple[str, ...] = ()
    """Which labels or names in those masks; all by default."""
    add_at: tuple[Point, ...] = ()
    liver: Point | None = None
    """The centre of PERCIST's 3 cm reference sphere. By default it is placed automatically."""
    reviewed: bool = False
    """Whether a reader has checked every region. Only then is the total called TMTV."""
    threshold_suv: float = 4.0
    min_ml: float = 3.0
    lean_mass: LeanMass = "lbm"
    preselection: str | None = None
    """The key of the preselection that the reader saw. For any other, the review lapses."""
    aorta: Point | None = None
    """The centre of the blood pool's cylinder, which is the reference if the liver is not."""
    no_liver: bool = False
    """Whether the liver is diseased, and must not serve."""
    organ_masks: tuple[Path, ...] = ()
    """Masks of brain, heart, kidneys or bladder, by which regions are labelled."""
    remove_organs: bool = False
    """Whether to remove every region that is labelled as an organ."""

    @property
    def method(self) -> str:
        return f"suv{self.threshold_suv:g}"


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

    scan: Path
    lesions: Clicks | Contours | WholeBody
    methods: tuple[str, ...] = ()
    """If empty: the default method for clicks, and the protocol's own for the whole body."""
    settings: Settings = field(default_factory=Settings)
    reading: ReadOptions = field(default_factory=ReadOptions)
    formats: tuple[Format, ...] = ()
    """Written besides the NIfTI label map, which always is."""
    ct: Path | None = None
    """A CT on whose grid the label map and the RTSTRUCT are put."""
    ct_series: str | None = None
    planning: Planning = field(default_factory=Planning)
    label: str | None = None
    """What the report calls the scan."""
    index: str | None = None
    """The address of a page that lists this report among others, from the report's folder."""
    lean_mass: LeanMass | None = None
    """Asks for PERCIST's figures, by this formula, from clicks and contours too."""

    @property
    def masks(self) -> tuple[Path, ...]:
        """The files or folders of contours that it reads."""
        match self.lesions:
            case Contours(path=path) | Clicks(within=Path() as path):
                return (path,)
            case WholeBody(remove_masks=paths, organ_masks=more):
                return *paths, *more
        return ()
