"""The plots of a scanner's checks, as SVG."""

from collections.abc import Mapping, Sequence

import numpy as np

from petvol.core.profile import STANDARD_NAMES, Standard
from petvol.evaluation.outputs import Rows
from petvol.evaluation.plots import TRUTH, add_legend, colours, svg_figure
from petvol.scanner_qc.earl import BANDS, CALIBRATION_PERCENT, WIDTHS_MM, BandCheck, FilterSearch
from petvol.simulation.phantoms.iec import NEMA_DIAMETERS_MM

_BANDS: dict[Standard, str] = {"earl1": "#12a150", "earl2": "#0a84ff"}
_FIGURES = {"a50": "A50", "max": "Maximum"}
_FAINT = "#8795a4"


def bands(
    checks: Mapping[Standard, Sequence[BandCheck]], before: Sequence[BandCheck] = ()
) -> bytes:
    """Recovery against the diameter, over each standard's band, and as it was `before` a filter."""
    measured = next(iter(checks.values()))
    curves = [("Unfiltered", before, _FAINT)] * bool(before)
    curves.append(("Filtered" if before else "Measured", measured, TRUTH))
    with svg_figure(1, 2, height_in=3.8, sharey=True) as (axes, svg):
        legend: dict[str, object] = {}
        for plot, (figure, title) in zip(axes, _FIGURES.items(), strict=True):
            for standard in checks:
                low, high = np.transpose(BANDS[standard][figure])
                legend[STANDARD_NAMES[standard]] = plot.fill_between(
                    NEMA_DIAMETERS_MM, low, high, color=_BANDS[standard], alpha=0.2, linewidth=0
                )
            for name, own, colour in curves:
                x, y = np.transpose(
                    sorted((c.diameter_mm, c.value) for c in own if c.figure == figure)
                )
                legend[name] = plot.plot(x, y, "o-", markersize=4, color=colour)[0]
            plot.set(title=title, xlabel="Diameter, mm", xticks=NEMA_DIAMETERS_MM)
        axes[0].set(ylabel="Recovery coefficient", ylim=(0, None))
        add_legend(axes[0], legend)
    return svg.getvalue()


def filters(search: FilterSearch) -> bytes:
    """Where each sphere lies in its band, against the filter's width."""
    palette = colours([f"{diameter:g} mm" for diameter in NEMA_DIAMETERS_MM])
    with svg_figure(1, 2, height_in=3.8, sharey=True) as (axes, svg):
        legend: dict[str, object] = {}
        plots = dict(zip(_FIGURES, axes, strict=True))
        for check, offsets in zip(search.checks[0], search.offsets.T, strict=True):
            name = f"{check.diameter_mm:g} mm"
            legend[name] = plots[check.figure].plot(WIDTHS_MM, offsets, color=palette[name])[0]
        for figure, plot in plots.items():
            plot.axhspan(-1, 1, color=_FAINT, alpha=0.15, linewidth=0)
            if passing := search.passing_mm:
                legend["Passes"] = plot.axvspan(*passing, color=_BANDS["earl1"], alpha=0.15)
            line = plot.axvline(WIDTHS_MM[search.best], color=TRUTH, linestyle="--", linewidth=1)
            legend["Chosen" if passing else "Nearest"] = line
            plot.set(title=_FIGURES[figure], xlabel="Filter's FWHM, mm", ylim=(-4, 4))
        axes[0].set_yticks([-1, 0, 1], ["Lower limit", "Middle", "Upper limit"])
        add_legend(axes[0], legend, columns=8)
    return svg.getvalue()


def axial_profile(slices: Rows) -> bytes:
    """Each slice's SUV within the limits, and its noise."""
    z, suv, noise = ([row[key] for row in slices] for key in ("z", "suv_mean", "noise_percent"))
    limit = CALIBRATION_PERCENT / 100
    with svg_figure(1, 2, height_in=3.4) as ((level, spread), svg):
        level.axhspan(1 - limit, 1 + limit, color=_BANDS["earl1"], alpha=0.2, linewidth=0)
        level.plot(z, suv, "o-", markersize=3, color=TRUTH)
        level.set(title="Axial profile", xlabel="z, mm", ylabel="Mean SUV")
        level.margins(y=0.25)
        spread.plot(z, noise, "o-", markersize=3, color=TRUTH)
        spread.set(title="Noise", xlabel="z, mm", ylabel="SD / mean, %")
        spread.set_ylim(0, max(1, 1.2 * max(noise)))
    return svg.getvalue()
