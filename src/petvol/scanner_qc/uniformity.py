"""One scan of a uniform cylinder: the scanner's calibration, axial profile and noise."""

from dataclasses import dataclass
from typing import Unpack

from petvol import report
from petvol.core import Image, NoSuvError, Unit
from petvol.core.errors import advice
from petvol.core.grid import as_point
from petvol.evaluation.outputs import Files, Rows, scan_record, write_results
from petvol.report.pictures import round_up
from petvol.scanner_qc import earl_plots
from petvol.scanner_qc.cylinder import END_MARGIN_MM, WALL_MARGIN_MM, UniformRegion, measure_uniform
from petvol.scanner_qc.earl import CALIBRATION_PERCENT
from petvol.scanner_qc.filling import TrueFilling, fill_cylinder
from petvol.scanner_qc.filling_options import CylinderFilling
from petvol.storage.files import StrPath


@dataclass(frozen=True)
class Uniformity:
    """What `uniformity` finds: the cylinder's SUV, slice by slice, and the verdict."""

    FILES = ("report.html", "result.json", "slices.csv")

    image: Image
    found: UniformRegion
    filled: TrueFilling

    @property
    def suv_mean(self) -> float:
        """The measured concentration over the true one."""
        return self.found.mean / (self.filled.uptake or 1)

    @property
    def passes(self) -> bool:
        return 100 * abs(self.suv_mean - 1) <= CALIBRATION_PERCENT

    @property
    def notes(self) -> tuple[str, ...]:
        doubt = advice(
            "This SUV depends on the dose, times and weight that the scan was read with. If the "
            "weight is not that of the cylinder's water, give $weight_kg or the filling."
        )
        doubted = not (self.passes or self.filled.uptake)
        return (*[doubt] * doubted, *self.image.source.assumptions)

    def slices(self) -> Rows:
        """The rows of slices.csv.

        - `z`: The slice's position, in LPS mm.
        - `suv_mean`: Its measured concentration divided by the true one.
        - `deviation_percent`: How far its mean is from that of the whole cylinder.
        - `noise_percent`: The coefficient of variation of its voxels.
        """
        return [
            {
                "z": each.z,
                "suv_mean": each.mean / (self.filled.uptake or 1),
                "deviation_percent": 100 * (each.mean / self.found.mean - 1),
                "noise_percent": each.noise_percent,
            }
            for each in self.found.slices
        ]

    def facts(self) -> dict[str, float | bool]:
        return {
            "suv_mean": self.suv_mean,
            "error_percent": 100 * (self.suv_mean - 1),
            "limit_percent": CALIBRATION_PERCENT,
            "passes": self.passes,
            "axial_deviation_percent": max(abs(row["deviation_percent"]) for row in self.slices()),
            "noise_percent": self.found.noise_percent,
            "diameter_mm": self.found.diameter_mm,
            "region_ml": self.found.region.volume_ml,
        }

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write slices.csv, result.json and report.html."""
        image, region = self.image, self.found.region
        centre, top = as_point(region.points.mean(axis=0)), round_up(1.5 * self.found.mean)
        span_mm = 1.4 * self.found.diameter_mm
        pictures = [
            report.slice_svg(image, [report.Outline(region)], plane, centre, span_mm, top)
            for plane in report.PLANES
        ]
        page = report.render(
            "scanner_qc/templates/uniformity.html",
            study=self,
            overview=[*pictures, report.colour_bar_svg(top, image.unit)],
            plot=earl_plots.axial_profile(self.slices()),
            margins=(WALL_MARGIN_MM, END_MARGIN_MM),
        )
        record = scan_record(image, self.filled.account) | self.facts() | {"notes": self.notes}
        files: Files = {"slices.csv": self.slices()}
        write_results(out, "phantom-uniformity", self.FILES, record, files, page, overwrite)


def uniformity(image: Image, **filling: Unpack[CylinderFilling]) -> Uniformity:
    """Find a uniform cylinder, and check the scanner's calibration against EARL's 10% limit.

    Parameters
    ----------
    image
        In SUVbw, from the cylinder's activity as the dose and its water as the weight. With a
        filling, it may be in Bq/mL.
    **filling
        The concentration or the syringe, as `CylinderFilling` lists them.

    Returns
    -------
    Uniformity
        `suv_mean` is 1 for a true calibration, and `passes` is the verdict.

    Raises
    ------
    PetvolError
        If the scan shows no uniform phantom, or its true concentration cannot be known.

    Examples
    --------
    >>> from petvol import phantom, studies
    >>> [scan] = phantom.simulate(phantom.cylinder(1.12), "discovery-ls", voxels=["large"])
    >>> studies.uniformity(scan.image).passes
    False
    """
    filled = fill_cylinder(image, filling)
    if not filled.uptake and image.unit != Unit.SUV_BW:
        raise NoSuvError(
            f"A calibration is checked in SUVbw, and the image's unit is {image.unit}.",
            image.source.no_suv_reason,
            advice("For a scan in Bq/mL, give the filling with $cylinder_kbq_ml or $cylinder_mbq."),
        )
    return Uniformity(image, measure_uniform(image), filled)
