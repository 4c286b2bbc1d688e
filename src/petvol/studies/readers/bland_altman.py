"""Bland-Altman plots, as SVG."""

from typing import TYPE_CHECKING

import numpy as np

from petvol import report
from petvol.core import Doubles
from petvol.evaluation.plots import TRUTH, say_empty, svg_figure
from petvol.studies.readers.paired_figures import PairedFigures
from petvol.studies.readers.scan_reads import FIGURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOG_RANGE = 100
"""Averages that span more than this factor are spread out on a logarithmic axis."""


def bland_altman(comparison: PairedFigures) -> bytes:
    """For each figure of a pair: the differences above, and the changes in percent below."""
    with svg_figure(2, len(FIGURES), height_in=4.2) as (axes, svg):
        for above, below, figure in zip(axes, axes[len(FIGURES) :], FIGURES, strict=False):
            values, stats = comparison.values(figure), comparison.statistics[figure]
            positive, unit = values[(values > 0).all(axis=1)], comparison.unit_of(figure)
            changes = 100 * (positive[:, 1] / positive[:, 0] - 1)
            _draw(above, values, values[:, 1] - values[:, 0], stats.bias, stats.lower, stats.upper)
            _draw(
                below,
                positive,
                changes,
                stats.bias_percent,
                stats.lower_percent,
                stats.upper_percent,
            )
            above.set(title=FIGURES[figure])
            below.set(xlabel=f"Average, {unit}")
            if len(positive) and positive.max() > _LOG_RANGE * positive.min():
                below.set_xscale("log")
                below.xaxis.set_major_formatter("{x:g}")
                below.minorticks_off()
            else:
                below.sharex(above)
        axes[0].set(ylabel="Difference")
        axes[len(FIGURES)].set(ylabel="Difference, %")
    return svg.getvalue()


def _draw(plot: "Axes", pairs: Doubles, y: Doubles, *lines: float | None) -> None:
    """Draw one plot, centred on zero. `lines` are the bias and its limits of agreement."""
    plot.scatter(pairs.mean(axis=1), y, 16, report.COLOURS[0], alpha=0.65, linewidths=0, zorder=3)
    for level, style in zip(lines, ("-", "--", "--"), strict=True):
        if level is not None:
            plot.axhline(level, color=TRUTH, linewidth=0.8, linestyle=style)
    reach = float(np.abs([0, *y, *filter(None, lines)]).max())
    reach = 1.12 * reach if reach > 1e-4 else 1
    plot.set(ylim=(-reach, reach))
    plot.locator_params(nbins=4)
    if not len(y):
        say_empty(plot, "No values")
