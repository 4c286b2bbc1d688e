"""Changes that a threshold misjudges, on a real body that is shifted, turned and on another grid.

No region is removed by hand.
"""

from dataclasses import replace

import numpy as np
import pytest
from anatomy_builders import pose, posed, rescanned, with_lesions
from follow_up_builders import Body, Motion, analysed, scan

from petvol.response import Comparison, ScanPair, response_row, track_rows, with_new_foci

MOTION = pose((25, -30, 400), (2, -2, 4))
LUNG, LUNG_BASE, LIVER, GROIN = (-75, 20, -230), (-70, 30, -305), (-75, 10, -385), (-70, -20, -700)
LESIONS = {"metastasis": (LIVER, 13, 14), "nodule": (LUNG_BASE, 8.5, 8), "node": (GROIN, 7.5, 10)}


@pytest.fixture(scope="module")
def body(data):
    return Body.read(data, "whole-body")


@pytest.fixture(scope="module")
def baseline(body):
    return analysed(with_lesions(body.image, LESIONS.values()))


@pytest.fixture(scope="module")
def compare(body, baseline):
    """Compares a changed body with the baseline. All follow-ups share one alignment."""

    def follow_up(lesions, tumour=1, scale=1):
        image = replace(body.image, array=body.image.array - (1 - tumour) * body.tumour)
        return rescanned(
            with_lesions(image, lesions), MOTION, (4, 4.5, 4.5), scale=scale, noise=0.1
        )

    deformation = ScanPair(baseline.image, follow_up([], 0)).deformation

    def compare(lesions, **changes):
        pair = ScanPair(baseline.image, follow_up(lesions, **changes), deformation)
        return Comparison(pair, baseline, with_new_foci(pair, baseline, analysed(pair.follow_up)))

    return compare


def test_a_small_new_lesion_is_progression_though_the_rest_is_gone(compare):
    found = compare([(LUNG, 6.5, 11)], tumour=0)
    first, *others = track_rows(found)
    assert (response_row(found)["percist"], first["status"]) == ("PMD", "new")
    assert first["at"] == pytest.approx(posed(LUNG, MOTION), abs=5)
    assert {each["status"] for each in others} == {"resolved"}


def test_a_faint_liver_metastasis_remains_and_then_progresses_from_its_nadir(compare, body):
    row = response_row(compare([(LIVER, 13, 1.75 * body.liver)], tumour=0))
    assert (row["percist"], row["deauville"], row["lugano"]) == ("PMR", "4", "PMR")
    later = compare([(LIVER, 13, 8)], tumour=0)
    assert response_row(later)["percist"] == "PMR"
    relapse = response_row(replace(later, earlier=[row]))
    assert (relapse["percist"], relapse["lugano"]) == ("PMD", "PMD")
    assert relapse["sul_peak_nadir"] == row["sul_peak_to"]


def test_passing_the_thresholds_of_the_protocol_is_not_progression(compare):
    """The image is 14% brighter, a node passes 3 mL, and a nodule alone has moved by 30 mm."""
    moved = (np.add(LUNG_BASE, (0, 0, 30)), 8.5, 8)
    row = response_row(compare([LESIONS["metastasis"], moved, (GROIN, 8.5, 10)], scale=1.14))
    assert (row["percist"], row["new_lesions"]) == ("SMD", 0)
    assert row["tlg_to"] > 1.5 * row["tlg_from"]
    assert row["percist_tlg_to"] < 1.4 * row["percist_tlg_from"]
    assert "uptake time at baseline is 45 min" in row["flags"]


def test_late_scans_and_unlike_doses_are_flagged(body, baseline, compare):
    found, dose_mbq = compare(LESIONS.values()), body.image.source.dose_mbq
    image = found.later.image
    late = replace(image, source=replace(image.source, uptake_min=159, dose_mbq=1.4 * dose_mbq))
    pair = ScanPair(baseline.image, late, found.pair.deformation)
    flags = response_row(Comparison(pair, baseline, analysed(late)))["flags"]
    assert "follow-up is 159 min" in flags
    assert f"dose differs by over 20%: {dose_mbq:.0f} and {1.4 * dose_mbq:.0f} MBq" in flags


def test_breathing_and_arms_are_followed_and_the_alignment_is_stored(
    body, baseline, tmp_path, monkeypatch
):
    motion = Motion(30, ((8, -8, 0), (-6, 9, 0)), (3, 0, 6), (5, -4, 0), MOTION)
    later = scan(
        body, LESIONS.values(), tumour=0, motion=motion, spacing_mm=(4, 5, 5), normal={"heart": 0.1}
    )
    pair = ScanPair.cached(baseline.image, later, path := tmp_path / "alignment.npz")
    points = np.concatenate([body.places(site)[::20] for site in ("lung", "liver", "bone", "arm")])
    truth, found = motion.moved(body, points), pair.deformation
    assert np.percentile(np.linalg.norm(found.to_follow_up(points) - truth, axis=1), 95) < 5
    assert np.percentile(np.linalg.norm(found.to_baseline(truth) - points, axis=1), 95) < 5
    (nodule,) = motion.moved(body, LUNG_BASE)
    assert pair.aligned_baseline().array[later.grid.voxel_at(nodule)] > 5

    monkeypatch.setattr(
        "petvol.response.pair.deform", lambda *_: replace(found, shifts=0 * found.shifts)
    )
    assert ScanPair.cached(baseline.image, later, path).to_follow_up(LIVER) == pair.to_follow_up(
        LIVER
    )
    assert not ScanPair.cached(body.image, later, path).deformation.shifts.any()
    path.write_bytes(path.read_bytes()[:999])
    assert not ScanPair.cached(baseline.image, later, path).deformation.shifts.any()
