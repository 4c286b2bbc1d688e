"""Synthetic patients with more of what the network gets wrong on the generator's usual ones.

They have more normal uptake that resembles disease, and more lesions that resemble normal uptake.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from petvol.simulation.patients import ORGANS, Body, Patient, Tissue, build_body, draw_patient
from petvol.simulation.patients.canvas import SOFT
from petvol.simulation.patients.deposits import Deposit
from petvol.simulation.patients.disease import Disease
from petvol.simulation.patients.shapes import along, direction, log_uniform, lumpy, tube
from petvol.simulation.patients.tissues import among
from petvol.simulation.patients.uptake import TISSUES, Tracer

_BACKGROUND = [Tissue.SKIN, Tissue.FAT, *ORGANS["muscle"]]
_OFTEN_RAISED = (
    *(Tissue.MARROW, Tissue.TONSIL, Tissue.LARYNX, Tissue.GUMS, Tissue.TONGUE, Tissue.SUBLINGUAL),
    *(Tissue.PALATE, Tissue.ANAL_CANAL, Tissue.STOMACH, Tissue.JOINT),
)
_HOSTS = (
    *(Tissue.MUSCLE, Tissue.FAT, Tissue.VISCERAL_FAT, Tissue.VISCERAL_FAT, Tissue.HIP_MUSCLE),
    *(Tissue.SMALL_BOWEL, Tissue.COLON, Tissue.BACK_MUSCLE, Tissue.NECK_MUSCLE, Tissue.FLAT_BONE),
    *(Tissue.LIVER, Tissue.MEDIASTINUM, Tissue.SHOULDER_MUSCLE),
)
_HOT_ORGANS: dict[Tracer, list[tuple[Tissue, ...]]] = {
    "FDG": [
        *[(Tissue.MYOCARDIUM, Tissue.BASAL_MYOCARDIUM), (Tissue.BLADDER,)] * 2,
        *(ORGANS["kidney"], ORGANS["brain"]),
    ],
    "PSMA": [
        *(ORGANS["kidney"], ORGANS["kidney"], (Tissue.BLADDER,), (Tissue.LIVER,), (Tissue.SPLEEN,)),
        *((Tissue.PAROTID,), (Tissue.SUBMANDIBULAR,), (Tissue.DUODENUM,)),
    ],
}


def build_harder_body(seed: int) -> Body:
    """A body that may have a cold cortex round its marrow, large glands and a broad tonsil."""
    body, rng = build_body(seed), np.random.default_rng([seed, 5])
    labels = body.canvas.labels
    boxes = ndimage.find_objects(labels)
    if rng.random() < 0.6:
        spine = labels[boxes[Tissue.MARROW - 1]]
        marrow = spine == Tissue.MARROW
        spine[marrow & ~ndimage.binary_erosion(marrow)] = Tissue.FLAT_BONE
    for gland in (Tissue.PAROTID, Tissue.SUBMANDIBULAR):
        if rng.random() < 0.45:
            head = labels[tuple(slice(s.start - 2, s.stop + 2) for s in boxes[gland - 1])]
            grown = ndimage.binary_dilation(head == gland, np.ones((rng.choice([3, 5]), 3, 3)))
            head[grown & (SOFT | among(*ORGANS["muscle"]))[head]] = gland
    if rng.random() < 0.5:
        centre = along(body.head.throat, rng.uniform(0.3, 0.55))
        tonsil = lumpy(rng, centre, rng.uniform((9, 4, 14), (20, 8, 25)), 0.1, np.eye(3))
        body.canvas.paint([tonsil], Tissue.TONSIL, SOFT | among(Tissue.TONGUE, Tissue.AIRWAY))
    return body


def draw_harder_patient(
    body: Body, tracer: Tracer, rng: np.random.Generator, patterns: int
) -> Patient:
    """As `draw_patient`, with about as many lesions again from `_LookAlikes`."""
    patient = draw_patient(body, tracer, rng, 0)
    suv, scanner = patient.uptake.suv, patient.scanner
    if rng.random() < 0.3:
        suv[_BACKGROUND] *= rng.uniform(0.6, 1)
    for tissue in _OFTEN_RAISED:
        usual = TISSUES[tissue].of(tracer)
        if usual.often and rng.random() < 0.2:
            suv[tissue] = log_uniform(rng, 0.8 * usual.high, usual.raised)
    if rng.random() < 0.15:
        scanner = replace(scanner, noise=rng.uniform(0.3, 0.5), end_noise=rng.uniform(2, 6))

    normal = list(_with_more_urine(rng, patient))
    bladder = None if patient.keeps_bladder else normal[len(patient.deposits) - 1]
    disease = _LookAlikes(rng, body, tracer, patient.uptake, bladder, scanner.fwhm_mm)
    return replace(patient, scanner=scanner, deposits=[*normal, *disease.draw(patterns)])


def _with_more_urine(rng: np.random.Generator, patient: Patient) -> Iterator[Deposit]:
    """The normal deposits, with hotter renal pelves, an uneven bladder or urine in the vagina."""
    pelvis_gain = log_uniform(rng, 1.5, 5) if rng.random() < 0.25 else 1
    for deposit in patient.deposits:
        if deposit.tissue == Tissue.RENAL_PELVIS:
            yield replace(deposit, suv=min(deposit.suv * pelvis_gain, 150))
        elif deposit.tissue == Tissue.BLADDER and rng.random() < 0.3:
            yield replace(deposit, unevenness=rng.uniform(0.1, 0.25))
        else:
            yield deposit
    if patient.body.female and rng.random() < 0.3:
        path = patient.body.bladder_neck + rng.normal([(-20, 8, 0), (-50, 0, 0)], (8, 5, 1.5))
        vagina, allowed = tube(path, rng.uniform(3, 8, 2)), SOFT | among(Tissue.UTERUS)
        yield Deposit(vagina, log_uniform(rng, 3, 14), allowed, Tissue.URETER, unevenness=0.3)


class _LookAlikes(Disease):
    """Adds lesions that lie where normal uptake is expected, or that are lined up like a ureter."""

    def draw(self, patterns: int) -> list[Deposit]:
        kinds = [self._nodule, self._beads, self._against_organ]
        chosen = self.rng.choice(len(kinds), patterns, p=(0.5, 0.12, 0.38))
        return [*super().draw(patterns), *(lesion for i in chosen for lesion in kinds[i]())]

    def _nodule(self) -> Iterator[Deposit]:
        yield self._lesion(self.body.point_in(self.rng, *_HOSTS), log_uniform(self.rng, 8, 30))

    def _beads(self) -> Iterator[Deposit]:
        rng = self.rng
        centre, heading = self.body.point_in(rng, *_HOSTS), direction(rng) + np.array([1.5, 0, 0])
        heading, suv = heading / np.linalg.norm(heading), log_uniform(rng, 5, 20)
        for size in rng.uniform(11, 26, rng.integers(2, 5)):
            centre = centre + heading * size / 2
            yield self._lesion(centre, size, suv=suv * rng.uniform(0.7, 1.3))
            centre = centre + heading * (size / 2 + rng.uniform(2, 12))

    def _against_organ(self) -> Iterator[Deposit]:
        """Beside the heart's left ventricle, such a lesion may grow into the other chambers."""
        rng, choices = self.rng, _HOT_ORGANS[self.tracer]
        tissues = choices[rng.integers(len(choices))]
        organ, steps = among(*tissues), direction(rng) * np.arange(0, 120, 3)[:, None]
        if Tissue.BLADDER in tissues and self.bladder:
            ray = self.bladder.solids[0].bounds.mean(axis=0) + steps
            inside = self.bladder.solids[0].depth(list(ray.T.astype(np.float32))) > 0
        else:
            ray = self.body.point_in(rng, *tissues) + steps
            inside = organ[self.body.canvas.tissue_at(ray)]
        size, gap_mm = log_uniform(rng, 14, 48), rng.uniform(0, 9)
        edge = ray[np.flatnonzero(inside).max(initial=0)]
        lesion = self._lesion(edge + steps[1] / 3 * (gap_mm + size * rng.uniform(0.2, 0.55)), size)
        allowed = lesion.allowed | among(Tissue.HEART_BLOOD, Tissue.RIGHT_VENTRICLE)
        yield replace(lesion, allowed=allowed & ~organ, gap_mm=gap_mm, apart_from=organ)
