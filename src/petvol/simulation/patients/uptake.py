"""The ranges of uptake, in SUVbw. They are wider than life, and all of them stand here."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from petvol.core import Floats
from petvol.simulation.patients.shapes import log_uniform
from petvol.simulation.patients.tissues import Tissue

Tracer = Literal["FDG", "PSMA"]


class Range(NamedTuple):
    """SUVs from `low` to `high`; in a share `often` of patients, from `high` up to `raised`."""

    low: float
    high: float
    raised: float = 0
    often: float = 0

    def draw(self, rng: np.random.Generator) -> float:
        if rng.random() < self.often:
            return log_uniform(rng, self.high, self.raised)
        return log_uniform(rng, self.low, self.high)


class Uptake(NamedTuple):
    """A tissue's range for each tracer, and the most that its logarithm varies within a patient."""

    fdg: Range
    psma: Range
    fine_sd: float = 0.12
    coarse_sd: float = 0.12

    def of(self, tracer: Tracer) -> Range:
        return self.fdg if tracer == "FDG" else self.psma


_RESTING = Range(0.3, 0.65)
TISSUES: dict[Tissue, Uptake] = {
    Tissue.AIR: Uptake(Range(0.002, 0.04), Range(0.002, 0.04), 0.3, 0.4),
    Tissue.SKIN: Uptake(Range(0.35, 1.1), Range(0.3, 0.9), 0.15, 0.25),
    Tissue.FAT: Uptake(Range(0.17, 0.5), Range(0.17, 0.45), 0.15, 0.2),
    Tissue.VISCERAL_FAT: Uptake(Range(0.4, 1.0), Range(0.35, 0.9), 0.25, 0.2),
    Tissue.MEDIASTINUM: Uptake(Range(0.7, 1.6), Range(0.5, 1.4), 0.2),
    Tissue.BREAST: Uptake(Range(0.35, 1.3, 3, 0.08), Range(0.3, 0.8), 0.25, 0.2),
    Tissue.MUSCLE: Uptake(Range(0.45, 0.95, 1.6, 0.06), _RESTING, 0.2, 0.2),
    Tissue.NECK_MUSCLE: Uptake(Range(0.6, 1.3, 6, 0.15), _RESTING, 0.12, 0.35),
    Tissue.JAW_MUSCLE: Uptake(Range(0.7, 1.5, 7, 0.12), _RESTING, 0.12, 0.25),
    Tissue.EYE_MUSCLE: Uptake(Range(2, 9), Range(0.4, 1)),
    Tissue.SHOULDER_MUSCLE: Uptake(Range(0.5, 1.2, 4.5, 0.2), _RESTING, 0.15, 0.4),
    Tissue.BACK_MUSCLE: Uptake(Range(0.5, 1.0, 2.8, 0.06), _RESTING, 0.15, 0.25),
    Tissue.HIP_MUSCLE: Uptake(Range(0.45, 0.9, 2.2, 0.05), _RESTING, 0.15, 0.25),
    Tissue.LIMB_MUSCLE: Uptake(Range(0.5, 1.0, 4, 0.15), _RESTING, 0.12, 0.35),
    Tissue.MARROW: Uptake(Range(1.1, 3, 6, 0.12), Range(0.4, 1.4), 0.15),
    Tissue.FLAT_BONE: Uptake(Range(0.35, 0.8), Range(0.5, 1)),  # as a share of the marrow's
    Tissue.LONG_BONE: Uptake(Range(0.3, 0.9), Range(0.2, 0.6), 0.12, 0.25),
    Tissue.JOINT: Uptake(Range(0.5, 1.3, 3.2, 0.25), Range(0.4, 1.1), 0.3, 0.35),
    Tissue.SPINAL_CORD: Uptake(Range(0.7, 1.9), Range(0.15, 0.5), 0.12, 0.25),
    Tissue.GREY_MATTER: Uptake(Range(4.5, 16), Range(0.02, 0.2), 0.25),
    Tissue.WHITE_MATTER: Uptake(Range(0.3, 0.6), Range(0.6, 1), 0.35),  # of the grey matter's
    Tissue.CEREBELLUM: Uptake(Range(0.7, 1.05), Range(0.9, 1.2)),  # of the grey matter's
    Tissue.VENTRICLE: Uptake(Range(0.5, 2), Range(0.05, 0.5)),
    Tissue.EYE: Uptake(Range(0.3, 1), Range(0.1, 0.5)),
    Tissue.LACRIMAL: Uptake(Range(0.8, 2.5), Range(4, 22)),
    Tissue.PAROTID: Uptake(Range(0.9, 2.6, 6, 0.1), Range(6, 32), 0.18),
    Tissue.SUBMANDIBULAR: Uptake(Range(0.9, 1.8), Range(0.75, 1.5)),  # of the parotid's
    Tissue.SUBLINGUAL: Uptake(Range(1.2, 4, 10, 0.25), Range(1.5, 14)),
    Tissue.NASAL_MUCOSA: Uptake(Range(0.8, 2.5), Range(1.2, 6), 0.35, 0.25),
    Tissue.PALATE: Uptake(Range(1.2, 3.5, 6, 0.15), Range(1.2, 8), 0.35),
    Tissue.TONGUE: Uptake(Range(0.8, 2.2, 8, 0.14), Range(0.5, 1.4), 0.25, 0.3),
    Tissue.GUMS: Uptake(Range(0.9, 2.6, 5.5, 0.15), Range(0.7, 3.5), 0.4, 0.25),
    Tissue.TONSIL: Uptake(Range(1.8, 6, 13, 0.25), Range(1.2, 6)),
    Tissue.ADENOID: Uptake(Range(1.2, 3.5, 8, 0.15), Range(1, 5)),
    Tissue.LARYNX: Uptake(Range(1.2, 3.5, 12, 0.25), Range(1, 6)),
    Tissue.AIRWAY: Uptake(Range(0.2, 0.8), Range(0.2, 1.2)),
    Tissue.THYROID: Uptake(Range(0.9, 2.2, 9, 0.08), Range(0.8, 3)),
    Tissue.THYMUS: Uptake(Range(0.7, 1.5, 4, 0.08), Range(0.5, 1.2)),
    Tissue.OESOPHAGUS: Uptake(Range(1.1, 2.4, 4.2, 0.12), Range(0.7, 2.2), 0.15, 0.25),
    Tissue.RIGHT_LUNG: Uptake(Range(0.25, 0.8), Range(0.2, 0.7), 0.2, 0.3),
    Tissue.LEFT_LUNG: Uptake(Range(0.9, 1.1), Range(0.9, 1.1), 0.2, 0.3),  # of the right lung's
    Tissue.AORTA: Uptake(Range(1.1, 2.5), Range(0.7, 2.6), 0.08, 0.08),
    Tissue.HEART_BLOOD: Uptake(Range(0.9, 1.15), Range(0.9, 1.1)),  # of the aorta's
    Tissue.VESSEL: Uptake(Range(0.75, 1.05), Range(0.75, 1.05)),  # of the aorta's
    Tissue.MYOCARDIUM: Uptake(Range(1, 3, 22, 0.62), Range(0.6, 1.5), 0.2, 0.45),
    Tissue.BASAL_MYOCARDIUM: Uptake(Range(0.8, 1.2, 3, 0.2), Range(1, 1), 0.2, 0.45),  # of that
    Tissue.RIGHT_VENTRICLE: Uptake(Range(1.2, 2.4, 5, 0.12), Range(0.7, 1.6), 0.2, 0.3),
    Tissue.LIVER: Uptake(Range(1.6, 3.6, 5, 0.06), Range(3, 20), 0.06, 0.08),
    Tissue.GALLBLADDER: Uptake(Range(0.4, 1.6, 4, 0.05), Range(0.8, 5, 35, 0.4)),
    Tissue.SPLEEN: Uptake(Range(0.6, 1, 1.6, 0.08), Range(0.4, 2.2), 0.06, 0.08),  # of the liver's
    Tissue.STOMACH: Uptake(Range(1, 3, 7, 0.2), Range(0.7, 3, 7, 0.1), 0.2, 0.35),
    Tissue.STOMACH_CONTENTS: Uptake(Range(0.1, 1.5), Range(0.1, 1.2)),
    Tissue.PANCREAS: Uptake(Range(1, 2.2), Range(0.9, 4)),
    Tissue.ADRENAL: Uptake(Range(1, 2.6), Range(1, 4)),
    Tissue.DUODENUM: Uptake(Range(1.1, 2.8), Range(3, 22), 0.25, 0.35),
    Tissue.SMALL_BOWEL: Uptake(Range(0.9, 2, 4.5, 0.1), Range(0.7, 2.5, 6, 0.2), 0.4, 0.45),
    Tissue.COLON: Uptake(Range(0.5, 1.7, 7, 0.14), Range(0.4, 1.5, 3, 0.1), 0.4, 0.65),
    Tissue.ANAL_CANAL: Uptake(Range(1, 2.8, 7, 0.2), Range(0.7, 2.5)),
    Tissue.KIDNEY: Uptake(Range(1.7, 4, 7, 0.12), Range(9, 60), 0.2),
    Tissue.PROSTATE: Uptake(Range(1, 2.6), Range(1, 3.8), 0.2),
    Tissue.UTERUS: Uptake(Range(1, 2.5, 4, 0.1), Range(0.8, 2), 0.2),
    Tissue.TESTIS: Uptake(Range(1.2, 4.8), Range(0.8, 3)),
    # These are drawn for each patient, in physiology.py, and not as part of a body.
    Tissue.BLADDER: Uptake(Range(4, 50, 150, 0.15), Range(2, 40, 120, 0.15), 0.04, 0.15),
    Tissue.RENAL_PELVIS: Uptake(Range(3, 14, 70, 0.3), Range(2, 20, 70, 0.2)),
    Tissue.URETER: Uptake(Range(2, 12, 60, 0.3), Range(1.5, 10, 50, 0.2)),
    Tissue.BROWN_FAT: Uptake(Range(2.5, 16), Range(0.3, 0.5)),
    Tissue.GANGLION: Uptake(Range(0.8, 1.2), Range(1.5, 4.5)),
    Tissue.INJECTION_SITE: Uptake(Range(4, 400), Range(4, 400)),
}
RELATIVE_TO = {
    Tissue.FLAT_BONE: Tissue.MARROW,
    Tissue.WHITE_MATTER: Tissue.GREY_MATTER,
    Tissue.CEREBELLUM: Tissue.GREY_MATTER,
    Tissue.SUBMANDIBULAR: Tissue.PAROTID,
    Tissue.LEFT_LUNG: Tissue.RIGHT_LUNG,
    Tissue.HEART_BLOOD: Tissue.AORTA,
    Tissue.VESSEL: Tissue.AORTA,
    Tissue.BASAL_MYOCARDIUM: Tissue.MYOCARDIUM,
    Tissue.SPLEEN: Tissue.LIVER,
}
"""The tissues whose range is a multiple of another tissue's SUV."""

BOWEL_LOOP = Uptake(Range(2, 5, 14, 0.25), Range(3.5, 25))
LESION = Uptake(Range(3, 20, 45, 0.12), Range(3.5, 30, 90, 0.15), 0.3, 0.3)
LESION_CONTRAST = Range(2, 3.5)
"""A lesion's peak in the image is at least this multiple of the uptake of the tissue round it."""
NECROSIS = Range(0.3, 2)


@dataclass(frozen=True, eq=False)
class TissueUptake:
    """One patient's SUV and unevenness, as tables to index with labels."""

    suv: Floats
    fine_sd: Floats
    coarse_sd: Floats


def draw_uptake(rng: np.random.Generator, tracer: Tracer) -> TissueUptake:
    """A value from each tissue's range."""
    rows = [TISSUES[tissue] for tissue in Tissue]
    suv = np.array([row.of(tracer).draw(rng) for row in rows], dtype=np.float32)
    suv[list(RELATIVE_TO)] *= suv[list(RELATIVE_TO.values())]
    spread = np.array([(row.fine_sd, row.coarse_sd) for row in rows])
    fine_sd, coarse_sd = (spread * rng.uniform(0.2, 1, spread.shape)).astype(np.float32).T
    return TissueUptake(suv, fine_sd.copy(), coarse_sd.copy())
