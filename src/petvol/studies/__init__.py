"""Studies of methods and readers, and the public names of `evaluation` and `scanner_qc`."""

from petvol.evaluation.grading import Trial
from petvol.evaluation.methods import STUDY_METHODS
from petvol.evaluation.outputs import require_free
from petvol.evaluation.scans.listed import ScanFile, read_scans
from petvol.evaluation.scans.simulated import save_scans, simulated_spheres, simulated_tumours
from petvol.pipeline.reads import Read
from petvol.scanner_qc.filter_choice import FilterChoice, harmonise
from petvol.scanner_qc.nema_analysis import Analysis, analyse
from petvol.scanner_qc.uniformity import Uniformity
from petvol.studies.agreement import AgreementStudy, agreement
from petvol.studies.calibration import Calibration, calibrate
from petvol.studies.hatt2011 import Hatt2011, hatt2011
from petvol.studies.readers.retests import read_retests
from petvol.studies.repeatability import Repeatability, repeatability, variability_percent
from petvol.studies.robustness import Robustness, robustness
from petvol.studies.uniformity import uniformity
from petvol.studies.validation import Validation, validate

Agreement = AgreementStudy

__all__ = [
    "STUDY_METHODS",
    "Agreement",
    "AgreementStudy",
    "Analysis",
    "Calibration",
    "FilterChoice",
    "Hatt2011",
    "Read",
    "Repeatability",
    "Robustness",
    "ScanFile",
    "Trial",
    "Uniformity",
    "Validation",
    "agreement",
    "analyse",
    "calibrate",
    "harmonise",
    "hatt2011",
    "read_retests",
    "read_scans",
    "repeatability",
    "require_free",
    "robustness",
    "save_scans",
    "simulated_spheres",
    "simulated_tumours",
    "uniformity",
    "validate",
    "variability_percent",
]
