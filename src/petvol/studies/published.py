"""The results of Hatt et al. 2011, in percent, as mean and SD.

They come from that study's own scans, which are not available: they can stand beside ours, but
were not measured on the same data.
"""

from petvol.evaluation.statistics import MeanSd

SCANNERS = {
    "gemini": ("RAMLA 3D, 2 iterations, 5 mm filter", "2x2x2, 4x4x4"),
    "gemini-tf": ("Time-of-flight ML-EM", "2x2x2, 4x4x4"),
    "biograph": ("FORE and OSEM 4i8s, 5 mm filter", "2x2x2, 5.33x5.33x2"),
    "discovery-ls": ("FORE and OSEM 2i8s", "1.95x1.95x4.25, 4.3x4.3x4.25"),
}
"""Each scanner's reconstruction, and its voxel sizes in mm."""
CONTRASTS, MINUTES = "4:1, 8:1", "1, 2, 5"

_LEVELS = ("37 mm", "28 mm", "22 mm", "17 mm", "13 mm", "All")
_CE = {
    "t42": ((10.5, 5.3), (17, 13.8), (23, 20.7), (49.1, 35), (113.6, 62.1), (42.6, 51.6)),
    "t50": ((16, 7.9), (15.9, 7.5), (15.6, 9.8), (21.5, 13.8), (32.7, 33.1), (20.3, 18.5)),
    "fcm": ((11.4, 5.3), (11.7, 5.7), (13.4, 7.1), (31.6, 12.7), (70.9, 20.9), (27.8, 25.6)),
    "flab": ((8.4, 2.8), (8.4, 3.6), (7.9, 3.3), (7.2, 4.9), (11.6, 5.9), (8.7, 4.5)),
}
CE = {
    method: {level: MeanSd(*pair) for level, pair in zip(_LEVELS, row, strict=True)}
    for method, row in _CE.items()
}
"""By method, then by diameter."""

TSBR_CE = {
    "gemini": MeanSd(10.8, 3.3),
    "gemini-tf": MeanSd(9.7, 2.8),
    "biograph": MeanSd(13.1, 5.2),
    "discovery-ls": MeanSd(11.1, 3.7),
}
"""On the spheres that each scanner's parameters were fitted to."""

TSBR_CE_ON_BIOGRAPH = {
    "gemini": MeanSd(21.7, 7.1),
    "gemini-tf": MeanSd(23.4, 7.6),
    "biograph": TSBR_CE["biograph"],
    "discovery-ls": MeanSd(19.1, 6.4),
}

VARIABILITY = {
    "FLAB": (MeanSd(0.5, 0.3), MeanSd(0.9, 0.5)),
    "FCM": (MeanSd(0.8, 0.6), MeanSd(1.7, 1.9)),
    "Fixed thresholds": (MeanSd(0, None), MeanSd(0, None)),
    "TSBR": (MeanSd(3.4, 2.8), MeanSd(3.8, 3.1)),
    "Expert 1": (MeanSd(13.4, 17.3), MeanSd(19.6, 15.2)),
    "Expert 2": (MeanSd(11.7, 18.4), MeanSd(22.1, 13.6)),
    "Expert 2 against expert 1": (MeanSd(16.4, 21.8), MeanSd(24.7, 17.5)),
}
"""On 10 simulated tumours, and on 15 clinical ones."""

ALGORITHMS = {
    "t42": "Fixed thresholds",
    "t50": "Fixed thresholds",
    "tsbr": "TSBR",
    "fcm": "FCM",
    "flab": "FLAB",
}
"""The study's five algorithms by petvol's names, and the row of `VARIABILITY` for each."""
