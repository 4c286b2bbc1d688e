"""The tissues that a synthetic body is made of, and the organs that they belong to."""

from enum import IntEnum, auto

import numpy as np

from petvol.core import Bools


class Tissue(IntEnum):
    """A label of a synthetic body. Each has its own uptake."""

    AIR = 0
    SKIN = auto()
    FAT = auto()
    VISCERAL_FAT = auto()
    MEDIASTINUM = auto()
    BROWN_FAT = auto()
    BREAST = auto()
    MUSCLE = auto()
    NECK_MUSCLE = auto()
    JAW_MUSCLE = auto()
    EYE_MUSCLE = auto()
    SHOULDER_MUSCLE = auto()
    BACK_MUSCLE = auto()
    HIP_MUSCLE = auto()
    LIMB_MUSCLE = auto()
    MARROW = auto()
    FLAT_BONE = auto()
    LONG_BONE = auto()
    JOINT = auto()
    SPINAL_CORD = auto()
    GREY_MATTER = auto()
    WHITE_MATTER = auto()
    CEREBELLUM = auto()
    VENTRICLE = auto()
    EYE = auto()
    LACRIMAL = auto()
    PAROTID = auto()
    SUBMANDIBULAR = auto()
    SUBLINGUAL = auto()
    NASAL_MUCOSA = auto()
    PALATE = auto()
    TONGUE = auto()
    GUMS = auto()
    TONSIL = auto()
    ADENOID = auto()
    LARYNX = auto()
    AIRWAY = auto()
    THYROID = auto()
    THYMUS = auto()
    OESOPHAGUS = auto()
    RIGHT_LUNG = auto()
    LEFT_LUNG = auto()
    HEART_BLOOD = auto()
    MYOCARDIUM = auto()
    BASAL_MYOCARDIUM = auto()
    RIGHT_VENTRICLE = auto()
    AORTA = auto()
    VESSEL = auto()
    LIVER = auto()
    GALLBLADDER = auto()
    SPLEEN = auto()
    STOMACH = auto()
    STOMACH_CONTENTS = auto()
    PANCREAS = auto()
    ADRENAL = auto()
    DUODENUM = auto()
    SMALL_BOWEL = auto()
    COLON = auto()
    ANAL_CANAL = auto()
    KIDNEY = auto()
    RENAL_PELVIS = auto()
    URETER = auto()
    BLADDER = auto()
    PROSTATE = auto()
    UTERUS = auto()
    TESTIS = auto()
    GANGLION = auto()
    INJECTION_SITE = auto()


ORGANS: dict[str, tuple[Tissue, ...]] = {
    "brain": (Tissue.GREY_MATTER, Tissue.WHITE_MATTER, Tissue.CEREBELLUM, Tissue.VENTRICLE),
    "eye": (Tissue.EYE, Tissue.EYE_MUSCLE),
    "lacrimal gland": (Tissue.LACRIMAL,),
    "salivary gland": (Tissue.PAROTID, Tissue.SUBMANDIBULAR, Tissue.SUBLINGUAL),
    "mouth and nose": (Tissue.NASAL_MUCOSA, Tissue.PALATE, Tissue.TONGUE, Tissue.GUMS),
    "tonsil": (Tissue.TONSIL, Tissue.ADENOID),
    "larynx": (Tissue.LARYNX,),
    "thyroid": (Tissue.THYROID,),
    "oesophagus": (Tissue.OESOPHAGUS,),
    "right lung": (Tissue.RIGHT_LUNG,),
    "left lung": (Tissue.LEFT_LUNG,),
    "heart": (
        Tissue.HEART_BLOOD,
        Tissue.MYOCARDIUM,
        Tissue.BASAL_MYOCARDIUM,
        Tissue.RIGHT_VENTRICLE,
    ),
    "aorta": (Tissue.AORTA,),
    "liver": (Tissue.LIVER,),
    "gallbladder": (Tissue.GALLBLADDER,),
    "spleen": (Tissue.SPLEEN,),
    "stomach": (Tissue.STOMACH, Tissue.STOMACH_CONTENTS),
    "bowel": (Tissue.DUODENUM, Tissue.SMALL_BOWEL, Tissue.COLON, Tissue.ANAL_CANAL),
    "kidney": (Tissue.KIDNEY, Tissue.RENAL_PELVIS),
    "ureter": (Tissue.URETER,),
    "bladder": (Tissue.BLADDER,),
    "prostate": (Tissue.PROSTATE,),
    "uterus": (Tissue.UTERUS,),
    "testis": (Tissue.TESTIS,),
    "breast": (Tissue.BREAST,),
    "bone": (Tissue.MARROW, Tissue.FLAT_BONE, Tissue.LONG_BONE),
    "muscle": tuple(t for t in Tissue if t.name.endswith("MUSCLE") and t != Tissue.EYE_MUSCLE),
    "brown fat": (Tissue.BROWN_FAT,),
    "injection site": (Tissue.INJECTION_SITE,),
}


def among(*tissues: Tissue) -> Bools:
    """A table to index with labels, which is true for these tissues."""
    table = np.zeros(len(Tissue), dtype=bool)
    table[list(tissues)] = True
    return table
