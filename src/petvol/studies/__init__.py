"""The evaluation framework: robustness, repeatability, agreement and phantom checks."""

from petvol.pipeline.reads import Read
from petvol.studies.agreement import Agreement, agreement
from petvol.studies.analysis import Analysis, analyse
from petvol.studies.calibration import Calibration, calibrate
from petvol.studies.grading import Trial
from petvol.studies.harmonisation import FilterChoice, harmonise
from petvol.studies.listed import ScanFile, read_scans
from petvol.studies.methods import STUDY_METHODS
from petvol.studies.outputs import require_free
from petvol.studies.repeatability import Repeatability, repeatability, variability_percent
from petvol.studies.retests import read_retests
from petvol.studies.robustness import Robustness, robustness
from petvol.studies.simulated import save_scans, simulated_spheres, simulated_tumours
from petvol.studies.uniformity import Uniformity, uniformity

__all__ = [
    "STUDY_METHODS",
    "Agreement",
    "Analysis",
    "Calibration",
    "FilterChoice",
    "Read",
    "Repeatability",
    "Robustness",
    "ScanFile",
    "Trial",
    "Uniformity",
    "agreement",
    "analyse",
    "calibrate",
    "harmonise",
    "read_retests",
    "read_scans",
    "repeatability",
    "require_free",
    "robustness",
    "save_scans",
    "simulated_spheres",
    "simulated_tumours",
    "uniformity",
    "variability_percent",
]
