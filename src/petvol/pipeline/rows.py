"""A result as plain rows, for tables on disk, on a page or in a terminal."""

from dataclasses import asdict

from petvol.core.errors import Message
from petvol.lesions.record import LesionRecord
from petvol.measurement.coverage import coverage
from petvol.measurement.figures import FIGURE_COLUMNS
from petvol.pipeline.result import Result

Row = dict[str, object]

_FIXED_COLUMNS = (
    *("lesion", "name", "method", "status", "voxels", "volume_ml"),
    *("estimate_ml", "estimate_low_ml", "estimate_high_ml"),
    *("unit", "max", "mean", "peak", "sd", "corrected_mean", "tlg", "background", "contrast"),
    *("diameter_mm", "centroid_x", "centroid_y", "centroid_z", "x", "y", "z"),
    *("edited", "refusal", "notes", "ibsi_peak", "ambiguous", "alternatives_ml", "organ"),
)
_LATER_COLUMNS = (
    *("local_peak", "organ_certain", "site", "likelihood", "network"),
    *("pvc_mean", "cov", "auc_csh", "skewness", "kurtosis", "sphericity"),
    *("weights", "organ_weights"),
)
LESION_COLUMNS = tuple(dict.fromkeys((*_FIXED_COLUMNS, *_LATER_COLUMNS, *FIGURE_COLUMNS)))
"""The columns of lesions.csv. A new field of `Figures` is appended, so no column ever moves.

- `lesion`: The lesion's number, which is also its label in the label map.
- `name`: The lesion's name.
- `method`: The method that drew the contour. It is `given` for a contour that was loaded.
- `status`: `ok` or `refused`. In a whole-body run, `candidate` or `reviewed` takes the place of
  `ok`.
- `refusal`: Why there is no contour.
- `notes`: Anything else that a reader should know about the contour.
- `unit`: The unit of every uptake figure in the row, such as `SUVbw`.
- `x`, `y`, `z`: The click, in LPS mm. In a whole-body run it is a region's hottest voxel, or a
  proposal's point.
- `centroid_x`, `centroid_y`, `centroid_z`: The mean of the voxels' centres, in LPS mm. It is not
  weighted by uptake.
- `estimate_ml`: The volume as `fraction` estimates it, counting parts of voxels.
- `estimate_low_ml`, `estimate_high_ml`: The 90% interval of that estimate.
- `corrected_mean`: `fraction`'s own estimate of the mean, corrected for partial volume. Unlike
  `pvc_mean`, it does not need the scan's resolution.
- `ambiguous`: Whether a very different outline is nearly as likely.
- `alternatives_ml`: The volumes of the alternative outlines, joined by `or`.
- `edited`: Whether the contour was changed by hand in the viewer.
- `organ`: The organ, if the region is normal uptake. It is empty for a lesion.
- `organ_certain`: Whether that label is certain, rather than only probable.
- `site`: In a whole-body run, where in the body the lesion lies.
- `likelihood`: For a proposal of `find`, a score from 0.5 to 1. It ranks the proposals, and is not
  a clinical probability.
- `network`: `yes` if a neural network had any part in the contour, and otherwise `no`. It is empty
  for a contour that was loaded, edited or preselected by a threshold.
- `weights`: The SHA-256 of the localiser's model, if that had a part in the contour.
- `organ_weights`: The SHA-256 of the organ model (`organs.onnx` followed by `foci.onnx`), if that
  proposed or labelled the scan's regions.
"""
SITE_COLUMNS = ("method", "name", "site", "lesions", "volume_ml", "tlg")
"""The columns of sites.csv.

- `method`, `name`: The method, and the name of the total that the row is a part of.
- `site`: The part of the body. Normal uptake that is still in the total has rows of its own.
- `lesions`, `volume_ml`, `tlg`: The number of lesions at that site, and their total volume and TLG.
"""


def lesion_rows(result: Result) -> list[Row]:
    """The rows of lesions.csv.

    Parameters
    ----------
    result
        From `run` or `export.produce`.

    Returns
    -------
    list of dict
        A row for each lesion and method, with every one of `LESION_COLUMNS`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import pipeline
    >>> clicks = pipeline.Clicks(((57.2, 0, 0),), names=("Node",))
    >>> result = pipeline.run(pipeline.Request(Path("scan"), clicks, ("t50",)))
    >>> [(row["name"], row["status"]) for row in pipeline.lesion_rows(result)]
    [('Node', 'ok')]
    """
    return [lesion_row(result, record) for record in result.records]


def lesion_row(result: Result, record: LesionRecord) -> Row:
    figures, estimate = record.figures, record.lesion.estimate
    alternatives = (f"{each.mask.volume_ml:.4g}" for each in record.lesion.alternatives)
    row: Row = {
        **(vars(figures) if figures else {}),
        "lesion": record.number,
        "name": record.name,
        "method": record.method,
        "status": _status(result, record),
        "unit": str(result.image.unit),
        "edited": record.edited,
        "organ": record.organ,
        "organ_certain": record.normal if record.organ else None,
        "site": record.site,
        "likelihood": record.likelihood,
        "network": record.lesion.details.get("network"),
        "weights": record.weights,
        "organ_weights": result.organ_weights,
        "refusal": record.refusal,
        "notes": Message(*record.notes) or None,
        "ambiguous": record.lesion.ambiguous,
        "alternatives_ml": " or ".join(alternatives) or None,
    }
    if estimate:
        row |= {
            "estimate_ml": estimate.volume_ml,
            "estimate_low_ml": estimate.low_ml,
            "estimate_high_ml": estimate.high_ml,
            "corrected_mean": estimate.corrected_mean,
        }
    for prefix, point in (("", record.at), ("centroid_", figures and figures.centroid)):
        row |= {prefix + axis: value for axis, value in zip("xyz", point or (), strict=False)}
    return {column: row.get(column) for column in LESION_COLUMNS}


def total_rows(result: Result) -> list[Row]:
    """The rows of totals.csv.

    Parameters
    ----------
    result
        From `run` or `export.produce`.

    Returns
    -------
    list of dict
        A row for each method, with its volume in mL, its TLG, PERCIST's reference, and the
        part of the body that the scan covers.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import pipeline
    >>> result = pipeline.run(pipeline.Request(Path("scan"), pipeline.WholeBody()))
    >>> [(row["method"], row["name"]) for row in pipeline.total_rows(result)]
    [('suv4', 'candidate volume')]
    """
    about_scan = _about_scan(result)
    return [asdict(total) | about_scan for total in result.totals]


def _about_scan(result: Result) -> Row:
    """The columns of totals.csv that are the same for every method.

    - `sul_formula`: The formula that gave the lean body mass.
    - `liver_sul_mean`, `liver_sul_sd`: The mean and SD of SUL in the liver's reference sphere.
    - `liver_x`, `liver_y`, `liver_z`: The centre of that sphere, in LPS mm.
    - `aorta_sul_mean`, `aorta_sul_sd`: The mean and SD of SUL in the blood pool.
    - `percist_threshold`: The lowest SULpeak that PERCIST counts as measurable.
    - `preselection`: The key that identifies this set of numbered regions. `--preselection` takes
      it.
    - `harmonised`: The standard and the filter, if a scanner profile harmonised the image.
    - `coverage_mm`: The length of the body that the scan covers.
    - `coverage`: In words, where that length lies and what is missing from the scan.
    - `tracer`, `tracer_reason`: The tracer whose normal uptake petvol looked for, and why it chose
      that one.
    """
    percist = result.percist
    liver, aorta = percist.liver, percist.aorta
    at = liver.at if liver else result.layers[0].lesions.liver if percist.no_sul_reason else None
    harmonisation = result.image.source.harmonisation
    covered = coverage(result.image)
    return {
        "sul_formula": percist.formula,
        "liver_sul_mean": liver and liver.mean,
        "liver_sul_sd": liver and liver.sd,
        "percist_threshold": percist.reference and percist.reference.threshold,
        **{f"liver_{axis}": at and at[n] for n, axis in enumerate("xyz")},
        "aorta_sul_mean": aorta and aorta.mean,
        "aorta_sul_sd": aorta and aorta.sd,
        "preselection": result.preselection,
        "harmonised": harmonisation and str(harmonisation),
        "coverage_mm": covered.length_mm,
        "coverage": covered.description,
        "tracer": result.tracer and result.tracer.name,
        "tracer_reason": result.tracer and result.tracer.reason,
    }


def site_rows(result: Result) -> list[Row]:
    """The rows of sites.csv: each method's whole-body total, by site."""
    return [
        {"method": layer.name, "name": layer.total.name, "site": site}
        | {"lesions": burden.lesions, "volume_ml": burden.volume_ml, "tlg": burden.tlg}
        for layer in result.layers
        for site, burden in layer.sites.items()
    ]


def _status(result: Result, record: LesionRecord) -> str:
    if record.refusal:
        return "refused"
    if not result.whole_body:
        return "ok"
    if record.removed:
        return "removed"
    return "reviewed" if result.whole_body.reviewed else "candidate"
