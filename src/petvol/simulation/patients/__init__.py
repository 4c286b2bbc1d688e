"""Synthetic patients: real anatomy, with random uptake, lesions and scanners.

`simulate_patient` gives one scan. To make many, or patches at a fine voxel size, call `build_body`
once, `draw_patient` for each patient, and `Patient.render` for each grid.
"""

from petvol.simulation.patients.body import Body, build_body
from petvol.simulation.patients.patient import Patient, Rendering, SyntheticLesion, draw_patient
from petvol.simulation.patients.scanner import FIELDS, Scanner
from petvol.simulation.patients.simulate import SyntheticPatient, simulate_patient
from petvol.simulation.patients.tissues import ORGANS, Tissue

__all__ = [
    "FIELDS",
    "ORGANS",
    "Body",
    "Patient",
    "Rendering",
    "Scanner",
    "SyntheticLesion",
    "SyntheticPatient",
    "Tissue",
    "build_body",
    "draw_patient",
    "simulate_patient",
]
