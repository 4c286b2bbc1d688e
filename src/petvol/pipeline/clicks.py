"""From points to findings. A refusal costs one row, never the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from petvol import measurement, methods
from petvol.core import Box, Image, Lesion, Mask, PetvolError, Point
from petvol.core.settings import Settings
from petvol.pipeline.request import Corrections
from petvol.pipeline.result import Finding


def draw(
    image: Image,
    number: int,
    name: str,
    at: Point | None,
    method_names: Sequence[str],
    settings: Settings,
    within: Box | Mask | None = None,
    corrections: Corrections | None = None,
) -> list[Finding]:
    """Each method's answer to one click, not yet measured. They share its working region."""
    findings, target, told = [], None, corrections or Corrections()
    for method in method_names:
        try:
            target = target or methods.Target(image, at, within, **vars(told))
            lesion, refusal = methods.outline(target, method, settings), None
        except PetvolError as error:
            lesion, refusal = Lesion(Mask.empty(image.grid), method), error.message
        findings.append(Finding(number, name, method, lesion, None, at, refusal, corrections=told))
    return findings


def by_method(
    image: Image, findings: Sequence[Finding], method_names: Sequence[str]
) -> Mapping[str, list[Finding]]:
    """Each method's findings, measured, with no voxel in two of them."""
    layers = {}
    for method in method_names:
        layer = [finding for finding in findings if finding.method == method]
        apart = methods.make_disjoint(image, by_number(image, layer))
        layers[method] = [measured(image, replace(f, lesion=apart[f.number - 1])) for f in layer]
    return layers


def by_number(image: Image, findings: Sequence[Finding]) -> list[Lesion]:
    """Lesions 1 to n, with an empty one for each number that is not in use."""
    lesions = {finding.number: finding.lesion for finding in findings}
    nothing = Lesion(Mask.empty(image.grid))
    return [lesions.get(number, nothing) for number in range(1, max(lesions, default=0) + 1)]


def measured(image: Image, finding: Finding) -> Finding:
    if finding.refusal:
        return finding
    return replace(finding, figures=measurement.measure(image, finding.mask))


def without(lesion: Lesion, taken: Mask, note: str) -> Lesion:
    """`lesion` less the voxels of `taken`. If it loses any, its estimate no longer holds."""
    if not lesion.mask & taken:
        return lesion
    if lesion.estimate:
        note += " No estimate: it was made for the whole."
    rest = replace(lesion, mask=lesion.mask - taken, notes=(*lesion.notes, note))
    return replace(rest, subvolumes=(), fraction=None, estimate=None)
