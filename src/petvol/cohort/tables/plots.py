"""Two small plots as SVG. A cohort has thousands, which Matplotlib would take minutes over."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from petvol import report
from petvol.report.pictures import round_up


def time_plot(title: str, names: Sequence[str], values: Sequence[float | None]) -> Markup | None:
    """One figure at each of a patient's visits."""
    known = [(n, value) for n, value in enumerate(values) if value is not None]
    if not known:
        return None
    top = round_up(max(value for _, value in known))
    template = "cohort/templates/time-plot.svg"
    return Markup(report.render(template, title=title, names=names, points=known, top=top))


def waterfall(bars: Sequence[Mapping[str, Any]]) -> Markup | None:
    """Each patient's best change in SULpeak, from the worst to the best."""
    if not bars:
        return None
    ordered = sorted(bars, key=lambda bar: -bar["sul_peak_change_percent"])
    top = min(round_up(max(ordered[0]["sul_peak_change_percent"], 50)), 200)
    return Markup(report.render("cohort/templates/waterfall.svg", bars=ordered, top=top))
