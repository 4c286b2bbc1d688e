"""The names of the folders and files in a cohort's output folder."""

from petvol.storage.run_folder import Layout

SCANS, READS, PATIENTS = "scans", "reads", "patients"
ALIGNMENTS = "alignments"
INDEX_FROM_SCAN = "../../index.html"
THUMBNAIL = "thumbnail.svg"
LOG = "log.jsonl"
PROPOSAL = "lesions.json"
"""The first method's lesions, from which readers start."""

COHORT_LAYOUT = Layout("batch.json", "batch", 1, resumable=True)
SCAN_LAYOUT = Layout("batch-scan.json", "batch-scan", 1, resumable=True)
PATIENT_LAYOUT = Layout("batch-patient.json", "batch-patient", 1, resumable=True)
