"""The reader's corrections, which `tmtv` and `find` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Group, Parameter

from petvol.cli.shared import options
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.lesions.protocol import WholeBody


@Parameter(name="*", group=Group("Whole-body review", sort_key=0))
@dataclass(frozen=True)
class ReviewOptions:
    """A whole-body review.

    Parameters
    ----------
    preselection
        The folder of the run whose regions you checked, or the key that it printed. `--remove`
        needs it.
    remove
        Remove the regions with these numbers in that run's report, such as `1,3-5`.
    remove_at
        Remove the region that contains this point.
    remove_mask
        Remove each region that has more than half of its uptake inside this organ mask, which may
        be on another grid.
    organ
        Use only this label or name of a `--remove-mask`. A mask of over 20 structures needs it.
    remove_organs
        Remove the regions that are certainly normal uptake. Those that are only probably normal
        stay.
    add
        Add the lesion at this point, however small it is. It takes the next number.
    liver
        The centre of PERCIST's reference sphere in the right lobe of the liver. By default petvol
        places it.
    no_liver
        Take PERCIST's threshold from the aorta instead of the liver, for example if the liver is
        diseased.
    aorta
        A point in the descending aorta, where the blood pool is measured. By default it is taken
        from `--organ-mask`, if that has an aorta.
    reviewed
        State that you have checked every region. The total is then called TMTV instead of candidate
        volume.
    lean_mass
        The formula for lean body mass in SUL. `lbm` is Janmahasatian's, and `james` is the one in
        PERCIST.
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
                "--remove needs to know which run its region numbers come from. Give that run's "
                "folder with --preselection."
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
