"""The filter that brings a scanner within an EARL standard, and the profile that holds it."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Unpack

from petvol import report
from petvol.core import Image, PetvolError
from petvol.core.errors import advice
from petvol.core.profile import STANDARD_NAMES, UNNAMED, ScannerProfile, Standard
from petvol.evaluation.outputs import Files, Rows, scan_record, write_results
from petvol.evaluation.scans.study_scan import Condition, StudyLesion, StudyScan
from petvol.evaluation.tsbr_calibration import fit_scanner, samples_of
from petvol.io.profiles import write_profile
from petvol.scanner_qc import earl_plots
from petvol.scanner_qc.earl import WIDTHS_MM, BandCheck, FilterSearch, filling_faults, meets
from petvol.scanner_qc.filling_options import Filling
from petvol.scanner_qc.nema_analysis import Analysis, analyse
from petvol.simulation.phantoms.iec import NEMA_DIAMETERS_MM
from petvol.storage.files import StrPath
from petvol.suv.harmonisation import applied_fwhm_mm, apply_profile, profile_of


@dataclass(frozen=True)
class FilterChoice:
    """What `harmonise` finds: every filter's recovery, and the profile of the best."""

    PROFILE = "scanner.json"
    FILES = ("report.html", "result.json", "filters.csv", PROFILE)

    analysis: Analysis
    """The analysis of the unfiltered scan."""
    standard: Standard
    search: FilterSearch
    profile: ScannerProfile | None
    """`None` if no filter passes."""

    @property
    def checks(self) -> tuple[BandCheck, ...]:
        """The checks after the chosen filter or, if none passes, after the closest one."""
        return self.search.checks[self.search.best]

    @property
    def failure(self) -> str | None:
        """Why there is no profile, with the remedy."""
        if self.profile:
            return None
        missed = ", ".join(
            f"{check.figure} too {check.verdict} at {check.diameter_mm:g} mm"
            for check in self.checks
            if not check.passes
        )
        too_smooth = any(check.verdict == "low" for check in self.search.checks[0])
        remedy = (
            "A filter only lowers recovery: check the filling, or reconstruct more sharply."
            if too_smooth
            else "Check the filling, or try a longer scan or another reconstruction."
        )
        return (
            f"No Gaussian filter up to {WIDTHS_MM[-1]:g} mm puts this scan within "
            f"{STANDARD_NAMES[self.standard]}. The best filter, of {WIDTHS_MM[self.search.best]:g} "
            f"mm, leaves {missed}. {remedy}"
        )

    def facts(self) -> dict[str, object]:
        """The filter and the range that passes, which are `None` if none does."""
        low, high = self.search.passing_mm or (None, None)
        a, b = (self.profile and self.profile.tsbr) or (None, None)
        return {
            "standard": self.standard,
            "passes": self.profile is not None,
            "fwhm_mm": self.profile and self.profile.fwhm_mm,
            "lowest_fwhm_mm": low,
            "highest_fwhm_mm": high,
            "tsbr_a": a,
            "tsbr_b": b,
            "resolution_mm": self.profile and self.profile.resolution_mm,
        }

    def filters(self) -> Rows:
        """The rows of filters.csv: every recovery coefficient after every filter.

        - `fwhm_mm`: The width of the Gaussian filter.
        - `passes`: Whether all the spheres are then within the standard's limits.
        - `rc_a50_D`, `rc_max_D`: The recovery coefficients of the sphere whose diameter is D mm, as
          in `rc_max_37`.
        """
        return [
            {"fwhm_mm": float(fwhm_mm), "passes": meets(checks)}
            | {f"rc_{check.figure}_{check.diameter_mm:g}": check.value for check in checks}
            for fwhm_mm, checks in zip(WIDTHS_MM, self.search.checks, strict=True)
        ]

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write filters.csv, result.json, report.html and, if a filter passes, scanner.json."""
        record = scan_record(self.analysis.image, self.analysis.filled.account) | self.facts()
        record |= {"notes": self.analysis.notes, "failure": self.failure}
        record["checks"] = [asdict(check) for check in self.checks]
        files: Files = {"filters.csv": self.filters()}
        if self.profile:
            files[self.PROFILE] = partial(
                write_profile,
                self.profile,
                passing_mm=self.search.passing_mm,
                phantom_sha256=record["sha256"],
            )
        page = report.render(
            "scanner_qc/templates/harmonisation.html",
            study=self,
            standard=STANDARD_NAMES[self.standard],
            bands=earl_plots.bands({self.standard: self.checks}, self.search.checks[0]),
            filters=earl_plots.filters(self.search),
        )
        write_results(out, "phantom-harmonisation", self.FILES, record, files, page, overwrite)


def harmonise(
    image: Image, standard: Standard, *, name: str | None = None, **filling: Unpack[Filling]
) -> FilterChoice:
    """Find the Gaussian filter that puts a NEMA scan most centrally within an EARL standard.

    Of the filters from 0 to 12 mm FWHM, in steps of 0.1, it takes the one whose worst recovery
    coefficient lies nearest the middle of its band. TSBR's calibration and the resolution are
    then measured on the filtered scan.

    Parameters
    ----------
    image
        The NEMA IEC phantom with six hot spheres at about 10:1, reconstructed as patients are.
    standard
        "earl1" or "earl2".
    name
        What outputs call the scanner; its model by default.
    **filling
        The `ratio`, the concentrations or the syringes, as `Filling` lists them.

    Returns
    -------
    FilterChoice
        Its `profile` serves as the read option `scanner`. It is `None` if no filter passes.

    Raises
    ------
    PetvolError
        If the scan is harmonised already, lacks a hot sphere or a background, has a ratio far
        from 10, or reads more than 10% off its filling.

    Examples
    --------
    >>> from petvol import phantom, studies
    >>> [scan] = phantom.simulate(phantom.nema(10), "biograph", voxels=["large"])
    >>> studies.harmonise(scan.image, "earl2", ratio=10).facts()["passes"]
    False
    """
    if standard not in STANDARD_NAMES:
        raise PetvolError(f"There is no standard {standard!r}. Give {' or '.join(STANDARD_NAMES)}.")
    if applied_fwhm_mm(image):
        raise PetvolError(
            f"The scan is already harmonised {image.source.harmonisation}.",
            advice("Give it as it was reconstructed, without $scanner."),
        )
    analysis = analyse(image, (), **filling)
    truths = analysis.reference.truths
    search = FilterSearch.of(image, [t.mask for t in truths], standard, *_levels(analysis))
    if not search.passing_mm:
        return FilterChoice(analysis, standard, search, None)
    fwhm_mm = float(WIDTHS_MM[search.best])
    profile = replace(profile_of(image), standard=standard, fwhm_mm=fwhm_mm)
    filtered = apply_profile(image, profile, force=True)
    scan = StudyScan(Condition.of(image, "1"), filtered, tuple(map(StudyLesion.of, truths)))
    fit = fit_scanner(name or UNNAMED, samples_of(scan))
    name = name or (image.source.profile.scanner if image.source.profile else None)
    profile = replace(profile, scanner=name, tsbr=(fit.a, fit.b), resolution_mm=fit.resolution_mm)
    return FilterChoice(analysis, standard, search, profile)


def _levels(analysis: Analysis) -> tuple[float, float]:
    """The background and the spheres' true uptake. Refuses a scan unfit for choosing a filter."""
    filled, background = analysis.filled, analysis.quality.background
    if not (filled.ratio or filled.uptake):
        raise PetvolError(*filled.notes)
    hot = {row["diameter_mm"] for row in analysis.spheres() if not row["cold"]}
    absent = [f"hot sphere of {mm:g} mm" for mm in NEMA_DIAMETERS_MM if mm not in hot]
    if absent or not background:
        raise PetvolError(
            f"The scan shows no {' and no '.join(absent or ['evenly filled background'])}. "
            "Give one with all six spheres at about ten times the background."
        )
    if faults := filling_faults(filled, background):
        raise PetvolError(
            *faults, "A filter chosen from this scan would be wrong, so correct that first."
        )
    return background, filled.uptake or (filled.ratio or 0) * background
