"""`petvol tmtv`."""

from pathlib import Path
from typing import Literal

from petvol.cli.shared import options
from petvol.cli.shared.request import DEFAULTS, RunOptions
from petvol.core.errors import PetvolError


def tmtv(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    preselection: str | None = None,
    remove: options.WholeNumbers = (),
    remove_at: options.Points = (),
    remove_mask: options.Repeated[Path] = (),
    organ: options.Repeated[str] = (),
    remove_organs: options.Flag = False,
    organ_mask: options.Repeated[Path] = (),
    add: options.Points = (),
    liver: options.OnePoint = None,
    no_liver: options.Flag = False,
    aorta: options.OnePoint = None,
    reviewed: options.Flag = False,
    threshold: float = 4.0,
    min_ml: float = 3.0,
    lean_mass: options.Choice[Literal["lbm", "james", "james128"]] = "lbm",
    method: options.Methods = (),
    common: RunOptions = DEFAULTS,
    settings: options.MethodSettings = None,
) -> None:
    """Measure whole-body tumour burden: preselect hot regions, remove normal uptake, add lesions.

    Run it once to see the numbered regions in the report, and again with your corrections.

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
        Remove the regions that are labelled as brain, heart, kidney or bladder.
    organ_mask
        A mask that labels regions as brain, heart, kidney or bladder, by its name. Repeatable.
    add
        A point on a lesion to add, however small. Repeatable.
    liver
        A point in the liver's right lobe, for PERCIST's threshold; by default it is found.
    no_liver
        Do not use the liver, as when it is diseased. The aorta then gives the threshold.
    aorta
        A point in the descending aorta, for the blood pool.
    reviewed
        State that you have checked every region. Until then the total is a candidate volume.
    threshold
        The minimum SUV of a region.
    min_ml
        The minimum volume of a preselected region.
    lean_mass
        The formula for SUL; lbm is Janmahasatian's.
    """
    from petvol.lesions.protocol import WholeBody

    if remove and not preselection:
        raise PetvolError(
            "Region numbers are valid only for the run that they were read from. Give the "
            "folder of that run too, with --preselection."
        )
    protocol = WholeBody(
        remove=tuple(remove),
        remove_at=tuple(remove_at),
        remove_masks=tuple(remove_mask),
        organs=tuple(organ),
        add_at=tuple(add),
        liver=liver,
        reviewed=reviewed,
        threshold_suv=threshold,
        min_ml=min_ml,
        lean_mass=lean_mass,
        aorta=aorta,
        no_liver=no_liver,
        organ_masks=tuple(organ_mask),
        remove_organs=remove_organs,
        preselection=preselection and _preselection_key(preselection),
    )
    common.run(scan, protocol, out, method, settings)


def _preselection_key(preselection: str) -> str:
    from petvol.export.result_json import recorded_preselection
    from petvol.lesions.keys import is_key

    if is_key(preselection) and not Path(preselection).is_dir():
        return preselection
    if not (key := recorded_preselection(Path(preselection))):
        raise PetvolError(f"{preselection} holds no run of tmtv. Give the folder that you checked.")
    return key
