"""The settings of the whole-body protocol."""

from dataclasses import dataclass
from typing import Literal

from petvol.core.grid import Point
from petvol.core.location import Location

LeanMass = Literal["lbm", "james", "james128"]
CandidateSource = Literal["threshold", "proposals"]


@dataclass(frozen=True)
class WholeBody:
    """Preselect hot regions or propose lesions, then apply the reader's corrections.

    Points are in LPS mm.

    Examples
    --------
    >>> from petvol import pipeline
    >>> pipeline.WholeBody(threshold_suv=2.5, remove_organs=True).method
    'suv2.5'
    >>> pipeline.WholeBody(sources=("proposals",)).thresholds  # as `petvol find` does
    False
    """

    remove: tuple[int, ...] = ()
    """Regions to remove, by their numbers in the preselection."""
    remove_at: tuple[Point, ...] = ()
    remove_masks: tuple[Location, ...] = ()
    """Organ masks, on any grid. A region is removed if most of its uptake lies inside them."""
    organs: tuple[str, ...] = ()
    """The labels or names to use from those masks; all of them by default."""
    add_at: tuple[Point, ...] = ()
    liver: Point | None = None
    """The centre of PERCIST's 3 cm reference sphere. By default it is placed automatically."""
    reviewed: bool = False
    """Whether a reader has checked every region. Only then is the total called TMTV."""
    threshold_suv: float = 4.0
    min_ml: float = 3.0
    lean_mass: LeanMass = "lbm"
    preselection: str | None = None
    """The key of the preselection that was reviewed. The review is void if the key differs."""
    aorta: Point | None = None
    """The centre of the blood-pool cylinder, which is the reference when the liver cannot be."""
    no_liver: bool = False
    """Whether the liver is diseased, and so must not be used as the reference."""
    organ_masks: tuple[Location, ...] = ()
    """Files or folders of named organ masks, on any grid, that replace the network's organs."""
    remove_organs: bool = False
    """Whether to remove every region that is certainly normal uptake."""
    sources: tuple[CandidateSource, ...] = ("threshold",)
    """Where the candidates come from: the regions above the threshold, proposals, or both."""
    proposal_mask: Location | None = None
    """Another program's mask of the lesions, on any grid. It replaces both `sources`."""

    @property
    def thresholds(self) -> bool:
        """Whether the regions above the threshold are candidates."""
        return "threshold" in self.sources and not self.proposal_mask

    @property
    def proposes(self) -> bool:
        """Whether the proposals of the network, or of `proposal_mask`, are candidates."""
        return "proposals" in self.sources or bool(self.proposal_mask)

    @property
    def method(self) -> str:
        return f"suv{self.threshold_suv:g}"
