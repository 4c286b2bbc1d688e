"""The reader's corrections, which `tmtv` and `find` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.lesions.protocol import WholeBody


@Parameter(name="*")
@dataclass(frozen=True)
class ReviewOptions:
    """A whole-body review.

    Parameters
    ----------
    preselection
        The folder of the run whose regions you checked, or the key that it printed.
    remove
        The numbers of that run's regions to remove, as in 1,3-5. Repeatable.
    remove_at
        A point in a region to remove. Repeatable.
    remove_mask
        An organ mask. A region is removed if most of its uptake lies inside. Repeatable.
    organ
        A label or name to use from masks that hold several; all by default.
    remove_organs
        Remove the regions that are certainly normal uptake. Probable ones stay.
    add
        A point on a lesion to add, however small. Repeatable.
    liver
        A point in the liver's right lobe, for PERCIST's threshold; by default it is found.
    no_liver
        Do not use the liver, as when it is diseased. The aorta then gives the threshold.
    aorta
        A point in the descending aorta, for the blood pool; by default from an organ mask.
    reviewed
        State that you have checked every region. Until then the total is a candidate volume.
    lean_mass
        The formula for SUL; lbm is Janmahasatian's.
    """

    preselection: str | None = None
    remove: options.WholeNumbers = ()
    remove_at: options.Points = ()
    remove_mask: options.Repeated[Path] = ()
    organ: options.Repeated[str] = ()
    remove_organs: options.Flag = False
    organ_mask: options.OrganMasks = ()
    proposals: options.Proposals = None
    add: options.Points = ()
    liver: options.OnePoint = None
    no_liver: options.Flag = False
    aorta: options.OnePoint = None
    reviewed: options.Flag = False
    lean_mass: options.Choice[Literal["lbm", "james", "james128"]] = "lbm"

    def protocol(self) -> "WholeBody":
        from petvol.lesions.protocol import WholeBody

        if self.remove and not self.preselection:
            raise PetvolError(
                "Region numbers are valid only for the run that they were read from. Give the "
                "folder of that run too, with --preselection."
            )
        return WholeBody(
            remove=tuple(self.remove),
            remove_at=tuple(self.remove_at),
            remove_masks=tuple(self.remove_mask),
            organs=tuple(self.organ),
            add_at=tuple(self.add),
            liver=self.liver,
            reviewed=self.reviewed,
            lean_mass=self.lean_mass,
            aorta=self.aorta,
            no_liver=self.no_liver,
            organ_masks=tuple(self.organ_mask),
            remove_organs=self.remove_organs,
            preselection=self.preselection and _preselection_key(self.preselection),
            proposal_mask=self.proposals,
        )


NO_REVIEW = ReviewOptions()


def _preselection_key(preselection: str) -> str:
    from petvol.export.result_json import recorded_preselection
    from petvol.lesions.keys import is_key

    if is_key(preselection) and not Path(preselection).is_dir():
        return preselection
    if not (key := recorded_preselection(Path(preselection))):
        raise PetvolError(
            f"{preselection} holds no run of tmtv or find. Give the folder that you checked."
        )
    return key
