"""Fits the second look at small foci, on synthetic patients that the network has not seen."""

import json
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage, optimize, special

from petvol.anatomy.body_map import classify
from petvol.anatomy.foci import describe_foci
from petvol.anatomy.organ_network import TRACER_CODES, VOXEL_MM, encode, tissue_level
from petvol.core import Grid
from petvol.simulation.patients import build_body, draw_patient
from training.organs.network import OrganNetwork

BODIES, PATIENTS_PER_BODY = 8, 9
_FIRST_BODY = 500_000
_GRID = Grid.axial((160, 64, 80), (VOXEL_MM,) * 3, (-200, -200, -220))


def collect(network: OrganNetwork, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The features of every focus of these patients, and whether each is a lesion."""
    rng, features, truth = np.random.default_rng([seed, 4]), [], []
    for body in map(build_body, range(_FIRST_BODY, _FIRST_BODY + BODIES)):
        for number in range(PATIENTS_PER_BODY):
            tracer = "FDG" if number % 3 else "PSMA"
            patient = draw_patient(body, tracer, rng, patterns=10)
            rendering = patient.render(_GRID)
            blurred = patient.scanner.blur(rendering.activity, _GRID)
            image = patient.scanner.add_noise(blurred, _GRID, rng)
            uptake = image / tissue_level(image)
            code = torch.full((1,) * 5, float(TRACER_CODES[tracer if number % 2 else None]))
            with torch.no_grad():
                anatomy, lesion, _ = network(torch.from_numpy(encode(uptake))[None], code)
            classes, _ = classify(anatomy[0].numpy())
            peaks, described = describe_foci(uptake, classes, lesion[0, 0].sigmoid().numpy())
            features.append(described)
            truth.append(
                ndimage.maximum_filter(rendering.lesion_fraction, 3)[tuple(peaks.T)] >= 0.5
            )
    return np.concatenate(features), np.concatenate(truth)


def fit(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Logistic regression, with a Gaussian prior of variance 1 on each coefficient."""

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ coefficients
        value = (np.logaddexp(0, logits) - truth * logits).sum() + coefficients @ coefficients / 2
        return value, (special.expit(logits) - truth) @ features + coefficients

    return optimize.minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B").x


def calibrate(network: OrganNetwork, seed: int, path: Path) -> None:
    """Writes the coefficients as a JSON list."""
    features, truth = collect(network, seed)
    coefficients = fit(features, truth)
    path.write_text(json.dumps(coefficients.round(3).tolist()) + "\n", encoding="utf-8")
    for name, logits in (("network", features[:, 1]), ("second look", features @ coefficients)):
        found, false = (logits[truth] > 0).mean(), (logits[~truth] > 0).sum()
        print(
            f"{name}: {found:.0%} of {truth.sum()} lesions, {false} of {(~truth).sum()} other foci"
        )
