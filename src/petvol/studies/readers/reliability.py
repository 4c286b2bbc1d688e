"""The statistics of agreement, from a row for each subject and a column for each read."""

from dataclasses import dataclass, replace

import numpy as np

from petvol.core import Doubles

MIN_SUBJECTS = 3
_LIMIT_SDS = 1.96
_COEFFICIENT_SDS = 2.77


@dataclass(frozen=True)
class Reliability:
    """An undefined statistic is `None`, and `notes` says why. Differences are second - first."""

    subjects: int
    """The number of scans or lesions that are compared."""
    icc: float | None = None
    """The intraclass correlation ICC(2,1): two-way random effects, absolute agreement, single
    reads.
    """
    icc_low: float | None = None
    """The lower end of its 95% confidence interval."""
    icc_high: float | None = None
    """The upper end of that interval."""
    bias: float | None = None
    """The mean of the second read minus the first, in the figure's unit."""
    lower: float | None = None
    """Bland and Altman's lower 95% limit of agreement, in that unit."""
    upper: float | None = None
    """The upper limit of agreement."""
    log_subjects: int = 0
    """The number of subjects whose values are all positive. The percentages come from their
    logarithms.
    """
    bias_percent: float | None = None
    """The bias in percent."""
    lower_percent: float | None = None
    """The lower limit of agreement in percent."""
    upper_percent: float | None = None
    """The upper limit of agreement in percent."""
    wcv_percent: float | None = None
    """The within-subject coefficient of variation."""
    rc_down_percent: float | None = None
    """The repeatability coefficient for a fall. 95% of repeats lie between this and the next."""
    rc_up_percent: float | None = None
    """The repeatability coefficient for a rise."""
    notes: tuple[str, ...] = ()
    """What was left out, and why any statistic is undefined."""


def reliability(values: Doubles) -> Reliability:
    """The statistics of a finite array of subjects x reads. Limits of agreement need two reads."""
    logs = np.log(values[(values > 0).all(axis=1)])
    result = Reliability(len(values), log_subjects=len(logs))
    if len(values) < MIN_SUBJECTS:
        return _with_note(result, f"No statistics: they need {MIN_SUBJECTS} subjects.")
    result, paired = _with_icc(result, values), values.shape[1] == 2
    if paired:
        bias, lower, upper = _limits(values)
        result = replace(result, bias=bias, lower=lower, upper=upper)
    if zeros := len(values) - len(logs):
        result = _with_note(
            result, f"Left out of the percentages, for a value of 0 or less: {zeros}."
        )
    if len(logs) < MIN_SUBJECTS:
        return _with_note(result, f"No percentages: they need {MIN_SUBJECTS} subjects.")
    if paired:
        bias, lower, upper = map(_percent, _limits(logs))
        result = replace(result, bias_percent=bias, lower_percent=lower, upper_percent=upper)
    sd = float(np.sqrt((logs - logs[:, :1]).var(axis=1, ddof=1).mean()))
    return replace(
        result,
        wcv_percent=_percent(sd),
        rc_down_percent=_percent(-_COEFFICIENT_SDS * sd) + 0,
        rc_up_percent=_percent(_COEFFICIENT_SDS * sd),
    )


def _with_icc(result: Reliability, values: Doubles) -> Reliability:
    """As in Shrout and Fleiss 1979, with Satterthwaite's degrees of freedom for the interval."""
    from scipy.special import fdtri

    if not np.ptp(values):
        return _with_note(result, "No ICC: every value is the same.")
    if not np.ptp(values, axis=1).any():
        return replace(result, icc=1.0, icc_low=1.0, icc_high=1.0)
    n, k = values.shape
    centred = (values - values.mean()) / np.ptp(values)
    by_subject, by_read = centred.mean(axis=1, keepdims=True), centred.mean(axis=0)
    subjects, reads = k * by_subject.var(ddof=1), n * by_read.var(ddof=1)  # mean squares
    error = np.square(centred - by_subject - by_read).sum() / ((n - 1) * (k - 1))
    rest = k * reads + (k * n - k - n) * error
    icc = n * (subjects - error) / (n * subjects + rest)

    a, b = k * icc * reads, (n * (1 + (k - 1) * icc) - k * icc) * error
    with np.errstate(all="ignore"):
        freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
        bounds = subjects / fdtri(n - 1, freedom, np.array([0.975, 0.025]))
        low, high = (n * (bounds - error) / (n * bounds + rest)).tolist()
    result = replace(result, icc=float(icc))
    if not (low <= icc <= high):
        return _with_note(result, "No interval for the ICC: the subjects differ too little.")
    return replace(result, icc_low=low, icc_high=high)


def _limits(pairs: Doubles) -> tuple[float, float, float]:
    differences = pairs[:, 1] - pairs[:, 0]
    bias, reach = float(differences.mean()), _LIMIT_SDS * float(differences.std(ddof=1))
    return bias, bias - reach, bias + reach


def _percent(logarithm: float) -> float:
    return 100 * float(np.expm1(logarithm))


def _with_note(result: Reliability, note: str) -> Reliability:
    return replace(result, notes=(*result.notes, note))
