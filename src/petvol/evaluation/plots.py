"""The studies' plots, as SVG."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from petvol import report
from petvol.core import Doubles
from petvol.evaluation.grading import MISSED_BELOW_DICE, Trial
from petvol.evaluation.statistics import MeanSd, grouped
from petvol.report.upright import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TRUTH = "#1b2530"
_RULE = "#dde3e9"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "petvol",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": _RULE,
    "legend.frameon": False,
}
_WIDTH_IN = 10.5
_ERROR_TICKS = (0, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_RATIO_TICKS = (0, 0.5, 1, 1.5, 2, 5, 10, 100, 1000)

Errors = Mapping[str, Mapping[str, MeanSd]]
"""By method, then by level."""


def colours(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle(report.COLOURS), strict=False))


def plane_through(centres: Doubles) -> Plane:
    """The plane in which a phantom's spheres lie; the axial one if there are fewer than three."""
    return report.PLANES[2 - int(np.ptp(centres, axis=0).argmin()) if len(centres) > 2 else 0]


def four_panels(methods: Sequence[str], panels: Mapping[str, Errors], published: Errors) -> bytes:
    """Bar charts of the mean error and its SD, with a marker at each published mean."""
    palette, width = colours(methods), 0.84 / len(methods)
    with svg_figure(2, 2, height_in=6.6) as (axes, svg):
        legend: dict[str, Any] = {}
        for plot, (title, errors) in zip(axes, panels.items(), strict=True):
            levels = list(dict.fromkeys(level for own in errors.values() for level in own))
            for method, own in errors.items():
                shift = (methods.index(method) - (len(methods) - 1) / 2) * width
                x = np.array([levels.index(level) for level in own]) + shift
                means, sds = np.nan_to_num(np.array(list(own.values()), float)).reshape(-1, 2).T
                legend[method] = plot.bar(x, means, 0.92 * width, color=palette[method])
                plot.vlines(x, means, means + sds, color=palette[method], linewidth=1)
                for place, level in zip(x, own, strict=True):
                    if theirs := published.get(method, {}).get(level, MeanSd(None, None)).mean:
                        mark = plot.scatter(place, theirs, 18, "w", marker="D", edgecolors=TRUTH)
                        legend["Hatt et al. 2011 (other data)"] = mark
            plot.set(title=title)
            _error_axis(plot)
            plot.set_xticks(range(len(levels)), levels, rotation=20 if len(levels) > 6 else 0)
            plot.grid(axis="x", visible=False)
            if not levels:
                say_empty(plot, "Not given")
        add_legend(axes[0], {name: legend[name] for name in (*methods, *legend) if name in legend})
    return svg.getvalue()


def against_true_volume(trials: Sequence[Trial]) -> bytes:
    """One method's Dice and volumes against the true volumes, with any 90% intervals."""
    true, method = np.array([trial.true_ml for trial in trials]), trials[0].method
    style: dict[str, Any] = {"s": 18, "color": report.COLOURS[0], "zorder": 3, "clip_on": False}
    with svg_figure(1, 2, height_in=3.4) as ((dices, volumes), svg):
        dices.scatter(true, [trial.dice for trial in trials], **style)
        dices.axhline(MISSED_BELOW_DICE, color=TRUTH, linewidth=0.8, linestyle=":")
        dices.set(title=f"Dice of {method}", ylim=(0, 1))
        volumes.scatter(true, [trial.volume_ml / trial.true_ml for trial in trials], **style)
        bounds = np.array([(trial.low_ml, trial.high_ml) for trial in trials], float).T / true
        volumes.vlines(true, *bounds, color=report.COLOURS[0], linewidth=1, alpha=0.5)
        volumes.axhline(1, color=TRUTH, linewidth=0.8)
        volumes.set_yscale("symlog", linthresh=2, linscale=2)
        volumes.set_yticks(_RATIO_TICKS, [f"{tick:g}" for tick in _RATIO_TICKS])
        highest = np.nanmax([2, *bounds[1], *(t.volume_ml / t.true_ml for t in trials)])
        intervals = ", with 90% intervals" if (bounds > 0).any() else ""
        volumes.set(title=f"Measured volume / true volume{intervals}", ylim=(0, 1.05 * highest))
        for plot in (dices, volumes):
            decades = np.floor(np.log10(true.min())), np.floor(np.log10(true.max())) + 1
            plot.set(xscale="log", xlabel="True volume, mL", xlim=np.power(10, decades))
            plot.xaxis.set_major_formatter("{x:g}")
            plot.xaxis.set_minor_formatter("")
    return svg.getvalue()


def margin_curves(panels: Mapping[str, Mapping[str, Mapping[float, float | None]]]) -> bytes:
    """The mean error against the region's margin. Each panel gives it by method and margin."""
    palette = colours([method for panel in panels.values() for method in panel])
    with svg_figure(1, len(panels), height_in=3.6) as (axes, svg):
        legend = {}
        for plot, (title, panel) in zip(axes, panels.items(), strict=True):
            for method, errors in panel.items():
                x, y = list(errors), np.array(list(errors.values()), float)
                legend[method] = plot.plot(x, y, "o-", markersize=4, color=palette[method])[0]
                plot.set(xticks=x)
            plot.set(
                title=title,
                xlabel="Margin around the true contour, mm",
                ylim=(0, 1.1 * plot.get_ylim()[1]),
            )
            _error_axis(plot)
        add_legend(axes[0], legend)
    return svg.getvalue()


def threshold_curves(fits: Mapping[str, tuple[float, float, list[tuple[float, float]]]]) -> bytes:
    """Threshold against SBR. `fits` gives each scanner's a, b and (SBR, threshold) points."""
    with svg_figure(1, 1, height_in=4.2) as ((plot,), svg):
        legend = {}
        for name, colour in colours(list(fits)).items():
            a, b, points = fits[name]
            sbr, percent = np.transpose(points)
            plot.scatter(sbr, percent, 14, colour, alpha=0.5, linewidths=0)
            x = np.geomspace(sbr.min(), sbr.max())
            legend[f"{name}: {a:.1f} + {b:.1f} / SBR"] = plot.plot(x, a + b / x, color=colour)[0]
        plot.set(xlabel="Measured SBR", ylabel="Threshold, % of the maximum")
        add_legend(plot, legend, columns=4)
    return svg.getvalue()


def strips(panels: Mapping[str, Mapping[str, Sequence[float]]]) -> bytes:
    """A dot for each lesion's variability, and a bar at their mean."""
    palette = colours([method for panel in panels.values() for method in panel])
    rows = list(palette)
    with svg_figure(1, max(len(panels), 1), 1.1 + 0.34 * len(rows), sharey=True) as (axes, svg):
        for plot, (title, panel) in zip(axes, panels.items(), strict=False):
            for method, values in panel.items():
                y = rows.index(method) + np.linspace(-0.22, 0.22, len(values) + 2)[1:-1]
                plot.scatter(values, y, 16, palette[method], alpha=0.6, linewidths=0, clip_on=False)
                plot.scatter(
                    np.mean(values), rows.index(method), 180, TRUTH, marker="|", clip_on=False
                )
            top = max(1.0, *(1.05 * max(values) for values in panel.values()))
            plot.set(title=title, xlabel="Variability, %", xlim=(-0.03 * top, top))
            plot.set_yticks(range(len(rows)), rows)
            plot.set_ylim(len(rows) - 0.5, -0.5)
    return svg.getvalue()


def phantom_curves(spheres: Sequence[Mapping[str, Any]], trials: Sequence[Trial]) -> bytes:
    """Recovery, background variability and each method's error, against the diameter."""
    spheres = sorted(spheres, key=lambda sphere: sphere["diameter_mm"])
    diameters = [sphere["diameter_mm"] for sphere in spheres]

    def draw(plot: "Axes", label: str, x: Sequence[Any], y: Sequence[Any], colour: str) -> None:
        plot.plot(x, np.array(y, float), "o-", markersize=4, color=colour, label=label)

    def column(name: str) -> list[float | None]:
        return [sphere[name] for sphere in spheres]

    with svg_figure(2, 2, height_in=6.4) as ((recovery, noise, *errors), svg):
        if any(column("rc_mean")):
            for name, colour in (("max", TRUTH), ("peak", "#5d7f9e"), ("mean", "#a9bccd")):
                draw(recovery, name, diameters, column(f"rc_{name}"), colour)
            recovery.axhline(1, color=TRUTH, linewidth=0.6, linestyle="--")
            recovery.set(title="Recovery", ylabel="Measured / true uptake")
            recovery.legend(loc="lower right")
        else:
            draw(recovery, "", diameters, column("contrast"), TRUTH)
            recovery.set(title="Contrast", ylabel="Sphere's mean / background")
        draw(noise, "", diameters, column("background_variability_percent"), TRUTH)
        noise.set(title="Background variability", ylabel="SD of discs of this diameter, %")
        palette = colours([trial.method for trial in trials])
        ordered = sorted(trials, key=lambda trial: trial.diameter_mm or 0)
        starts = {"region": "Error in the sphere's own region", "click": "Error from a click"}
        for plot, (start, title) in zip(errors, starts.items(), strict=True):
            chosen = (trial for trial in ordered if trial.start == start)
            for method, own in grouped(chosen, attrgetter("method")).items():
                x, y = [t.diameter_mm for t in own], [t.ce_percent for t in own]
                draw(plot, method, x, y, palette[method])
            plot.set(title=title)
            _error_axis(plot)
            if plot.lines:
                plot.legend(plot.lines, [str(line.get_label()) for line in plot.lines], ncols=2)
        for plot in (recovery, noise, *errors):
            plot.set(xlabel="Diameter, mm", xticks=diameters, ylim=(0, 1.1 * plot.get_ylim()[1]))
    return svg.getvalue()


@contextmanager
def svg_figure(
    rows: int, columns: int, height_in: float, sharey: bool = False
) -> Iterator[tuple[list["Axes"], io.BytesIO]]:
    """Axes to draw on, and the buffer that holds their SVG once the block has ended."""
    import matplotlib
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH_IN, height_in), layout="constrained")
        yield list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat), svg
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def _error_axis(plot: "Axes") -> None:
    """Use a square-root scale, since errors run from a few percent to many hundreds."""
    top = max(plot.get_ylim()[1], 10)
    plot.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    plot.set_yticks([t for t in _ERROR_TICKS if t == 0 or top / 150 < t < top])
    plot.set(ylim=(0, top), ylabel="Classification error, %")


def add_legend(plot: "Axes", handles: Mapping[str, Any], columns: int = 7) -> None:
    plot.figure.legend(handles.values(), handles, loc="outside upper center", ncols=columns)


def say_empty(plot: "Axes", text: str) -> None:
    plot.text(0.5, 0.5, text, transform=plot.transAxes, ha="center", color="#5d6b7a")
