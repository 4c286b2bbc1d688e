"""The paper's six conclusions, split into claims, each with the rule that decides it.

The paper's words are qualitative, so the limits in the rules are ours.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from petvol.studies import published
from petvol.studies.paper.evidence import Evidence, Factor, NotTestedError

Verdict = Literal[
    "borne out",
    "borne out where tested",
    "partly borne out",
    "not borne out",
    "not borne out where tested",
    "not tested",
]

_COMPARED = tuple(published.CE)
_ALGORITHMS = tuple(published.ALGORITHMS)
_SMALL_MM, _LARGE_MM = 20, 25
_HARDLY_POINTS = 5
_GROSS_PERCENT = 50
_UNDER_PERCENT = -5
_FAILING_CE = 25
_LITTLE_POINTS, _NOTHING_POINTS = 10, 1
_MARKED_FACTOR = 1.25
_REPEATABLE_PERCENT = 5

_Outcome = tuple[bool, Mapping[str, float]]
"""Whether a claim holds, and the figures that decide it."""


@dataclass(frozen=True)
class Claim:
    """One testable part of a conclusion."""

    text: str
    rule: str
    holds: bool | None
    """`None` if the run cannot tell."""
    figures: str
    """The run's figures that decide it, or why there are none."""


@dataclass(frozen=True)
class Conclusion:
    """One of the paper's conclusions, and how a run compares with it."""

    text: str
    claims: tuple[Claim, ...]

    @property
    def verdict(self) -> Verdict:
        outcomes = {claim.holds for claim in self.claims}
        if {True, False} <= outcomes:
            return "partly borne out"
        if False in outcomes:
            return "not borne out where tested" if None in outcomes else "not borne out"
        if True in outcomes:
            return "borne out where tested" if None in outcomes else "borne out"
        return "not tested"


class _Rule(NamedTuple):
    claim: str
    wording: str
    test: Callable[[Evidence], _Outcome]


def judge(evidence: Evidence) -> list[Conclusion]:
    """The six conclusions, in the paper's order."""
    return [
        Conclusion(text, tuple(_apply(rule, evidence) for rule in rules))
        for text, rules in _CONCLUSIONS.items()
    ]


def _apply(rule: _Rule, evidence: Evidence) -> Claim:
    try:
        holds, figures = rule.test(evidence)
    except NotTestedError as reason:
        return Claim(rule.claim, rule.wording, None, str(reason))
    listed = "; ".join(f"{name}: {value:z.1f}" for name, value in figures.items())
    return Claim(rule.claim, rule.wording, holds, listed)


def _each(figure: Callable[[str], float], names: Iterable[str] = _COMPARED) -> dict[str, float]:
    return {name: figure(name) for name in names}


def _lowest(method: str, figures: dict[str, float]) -> _Outcome:
    return all(figures[method] < figures[name] for name in figures if name != method), figures


def _highest(methods: set[str], figures: dict[str, float]) -> _Outcome:
    others = max(abs(figures[name]) for name in figures.keys() - methods)
    return all(abs(figures[name]) > others for name in methods), figures


def _flab_is_steady(factor: Factor, run: Evidence) -> _Outcome:
    change = run.change("flab", factor)
    return abs(change) <= _HARDLY_POINTS, {"flab": change}


def _t50_is_more_robust(run: Evidence) -> _Outcome:
    means, sds = (_each(figure, ("t42", "t50")) for figure in (run.error, run.spread))
    holds = means["t50"] < means["t42"] and sds["t50"] < sds["t42"]
    return holds, means | {f"SD of {name}": sd for name, sd in sds.items()}


def _t42_overestimates(run: Evidence) -> _Outcome:
    error = run.volume_error("t42", high_mm=_SMALL_MM)
    return error > _GROSS_PERCENT, {"t42": error}


def _t50_underestimates(run: Evidence) -> _Outcome:
    error = run.volume_error("t50", low_mm=_LARGE_MM)
    return error < _UNDER_PERCENT, {"t50": error}


def _fcm_fails(run: Evidence) -> _Outcome:
    small, large = run.error("fcm", high_mm=_SMALL_MM), run.error("fcm", low_mm=_SMALL_MM)
    return small > max(_FAILING_CE, 2 * large), {"smaller spheres": small, "larger spheres": large}


def _most_sensitive(factor: Factor, run: Evidence) -> _Outcome:
    return _highest({"fcm", "t42"}, _each(partial(run.change, factor=factor)))


def _voxels_help_a_little(run: Evidence) -> _Outcome:
    gains = _each(partial(run.change, factor="voxel size"), ("t42", "fcm", "flab"))
    return fmean(gains.values()) > 0 and max(gains.values()) <= _LITTLE_POINTS, gains


def _voxels_do_not_help_t50(run: Evidence) -> _Outcome:
    gain = run.change("t50", "voxel size")
    return gain <= _NOTHING_POINTS, {"t50": gain}


def _tsbr_does_well(run: Evidence) -> _Outcome:
    own = run.tsbr_error(own_scanner=True)
    return _lowest("tsbr", {"tsbr": own} | _each(run.error, ("t42", "t50")))


def _tsbr_does_not_transfer(run: Evidence) -> _Outcome:
    other, own = (run.tsbr_error(own_scanner=own) for own in (False, True))
    return other > _MARKED_FACTOR * own, {"own scanner": own, "other scanners": other}


def _algorithms_repeat(run: Evidence) -> _Outcome:
    figures = _each(run.variability_of, _ALGORITHMS)
    return max(figures.values()) < _REPEATABLE_PERCENT, figures


def _people_vary_more(run: Evidence) -> _Outcome:
    if not run.observers:
        raise NotTestedError("No observer's repeated contours were given.")
    people = _each(run.variability_of, run.observers)
    worst = max(map(run.variability_of, _ALGORITHMS))
    return 2 * worst < min(people.values()), {"the most variable algorithm": worst} | people


_CONCLUSIONS = {
    "FLAB has the lowest error and the least spread, and hardly depends on contrast, duration or "
    "voxel size.": (
        _Rule(
            "FLAB has the lowest error",
            "Its mean CE is below those of T42, T50 and FCM",
            lambda run: _lowest("flab", _each(run.error)),
        ),
        _Rule(
            "FLAB has the least spread",
            "The SD of its CE is below theirs",
            lambda run: _lowest("flab", _each(run.spread)),
        ),
        *(
            _Rule(
                f"FLAB hardly depends on {factor}",
                f"Its mean CE changes with {factor} by at most {_HARDLY_POINTS} points",
                partial(_flab_is_steady, factor),
            )
            for factor in get_args(Factor)
        ),
    ),
    "T50 is more robust than T42, which grossly overestimates small spheres; T50 underestimates "
    "the two largest.": (
        _Rule(
            "T50 is more robust than T42",
            "Both the mean and the SD of its CE are lower",
            _t50_is_more_robust,
        ),
        _Rule(
            "T42 grossly overestimates small spheres",
            f"Its mean volume error under {_SMALL_MM} mm is above +{_GROSS_PERCENT}%",
            _t42_overestimates,
        ),
        _Rule(
            "T50 underestimates the two largest",
            f"Its mean volume error from {_LARGE_MM} mm up is below {_UNDER_PERCENT}%",
            _t50_underestimates,
        ),
    ),
    "FCM fails below 2 cm. It and T42 are the most sensitive to contrast and duration.": (
        _Rule(
            "FCM fails below 2 cm",
            f"Its mean CE there is above {_FAILING_CE}%, and over twice that of larger spheres",
            _fcm_fails,
        ),
        *(
            _Rule(
                f"FCM and T42 are the most sensitive to {factor}",
                f"The mean CE of each changes more with {factor} than T50's and FLAB's",
                partial(_most_sensitive, factor),
            )
            for factor in get_args(Factor)[:2]
        ),
    ),
    "Smaller voxels help only a little, and T50 not at all.": (
        _Rule(
            "Smaller voxels help, but only a little",
            "They lower the mean CE of T42, FCM and FLAB on average, and none by over "
            f"{_LITTLE_POINTS} points",
            _voxels_help_a_little,
        ),
        _Rule(
            "Smaller voxels do not help T50",
            f"They lower its mean CE by at most {_NOTHING_POINTS} point",
            _voxels_do_not_help_t50,
        ),
    ),
    "TSBR does well on the scanner that it was fitted to, and markedly worse on another.": (
        _Rule(
            "TSBR does well where it was fitted",
            "Its mean CE with each scanner's own a and b is below T42's and T50's",
            _tsbr_does_well,
        ),
        _Rule(
            "TSBR does markedly worse on another scanner",
            f"With the other scanners' a and b, its mean CE is over {_MARKED_FACTOR} times as high",
            _tsbr_does_not_transfer,
        ),
    ),
    "Every algorithm repeats to within 5%, and far better than a person does. TSBR varies most, "
    "through its background region.": (
        _Rule(
            "Every algorithm repeats to within 5%",
            f"The mean variability of each of the five is below {_REPEATABLE_PERCENT}%",
            _algorithms_repeat,
        ),
        _Rule(
            "The algorithms repeat far better than a person",
            "Each one's mean variability is under half of every observer's",
            _people_vary_more,
        ),
        _Rule(
            "TSBR varies most",
            "Its mean variability is the highest of the five",
            lambda run: _highest({"tsbr"}, _each(run.variability_of, _ALGORITHMS)),
        ),
    ),
}
