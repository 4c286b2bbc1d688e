from functools import cache

import numpy as np
import pytest

from petvol import Grid, Mask, PetvolError
from petvol.anatomy.proposals import SITES
from petvol.simulation.patients import (
    Scanner,
    Tissue,
    atlas,
    build_body,
    draw_patient,
    simulate_patient,
)
from petvol.simulation.patients.shapes import ellipsoid, tube
from petvol.simulation.patients.uptake import TISSUES

body = cache(build_body)


@cache
def healthy(tracer):
    return simulate_patient(tracer, seed=3, voxel_mm=5, field="total body", patterns=0)


def mean(patient, organ):
    return patient.image.array[patient.organs[organ].array].mean()


def lesions_of(patient):
    return [deposit for deposit in patient.deposits if deposit.tissue is None]


def around(point, width_mm, voxel_mm):
    count = round(width_mm / voxel_mm)
    return Grid.axial((count,) * 3, (voxel_mm,) * 3, point - (count - 1) * voxel_mm / 2)


def test_the_atlas_is_small_and_credited():
    assert atlas.FILE.stat().st_size < 3e6
    assert "zenodo.6802613" in atlas.FILE.with_name("atlas-credit.txt").read_text("utf-8")


def test_every_tissue_has_a_range_of_uptake():
    assert set(TISSUES) == set(Tissue)


def test_a_seed_gives_one_scan():
    first, again, other = (simulate_patient(seed=s, voxel_mm=10, field="thorax") for s in (1, 1, 2))
    assert np.array_equal(first.image.array, again.image.array)
    assert not np.array_equal(first.image.array, other.image.array)
    assert "bladder" not in first.organs


def test_organs_lie_where_they_do_in_a_patient():
    patient = healthy("FDG")
    x, y, z = (
        {n: m.points[:, axis].mean() for n, m in patient.organs.items()} for axis in range(3)
    )
    assert z["brain"] > z["salivary gland"] > z["thyroid"] > z["heart"] > z["kidney"] > z["bladder"]
    assert x["liver"] < x["aorta"] < x["spleen"]
    assert x["right lung"] < x["left lung"]
    assert y["eye"] < y["brain"]
    assert 600 < patient.organs["liver"].volume_ml < 3000
    assert 700 < patient.organs["brain"].volume_ml < 2000
    assert not patient.lesions
    assert patient.image.array.min() >= 0


def test_each_tracer_has_its_own_normal_uptake():
    fdg, psma = healthy("FDG"), healthy("PSMA")
    assert mean(fdg, "brain") > 10 * mean(psma, "brain")
    assert mean(psma, "kidney") > 5 * mean(psma, "muscle")
    assert mean(psma, "salivary gland") > mean(fdg, "salivary gland")


def test_lesions_span_the_sites_and_sizes():
    patients = [draw_patient(body(0), "FDG", np.random.default_rng(s), 10) for s in range(20)]
    lesions = [lesion for patient in patients for lesion in lesions_of(patient)]
    sites = {lesion.site for lesion in lesions}
    assert sites <= set(SITES)
    assert len(sites) >= 10
    widths = [np.ptp(lesion.bounds, axis=0).min() for lesion in lesions]
    assert min(widths) < 8
    assert max(widths) > 120
    assert any(lesion.parts for lesion in lesions)


def test_a_patient_is_the_same_at_any_voxel_size():
    patient = draw_patient(body(0), "FDG", np.random.default_rng(0), 6)
    lesion = max(lesions_of(patient), key=lambda deposit: np.ptp(deposit.bounds))
    centre = patient.locate(lesion.bounds.mean(axis=0))
    fine, coarse = (patient.render(around(centre, 120, size)) for size in (1.5, 4))
    assert fine.lesion_fraction.mean() > 0.001
    assert coarse.lesion_fraction.mean() == pytest.approx(fine.lesion_fraction.mean(), rel=0.08)
    assert coarse.activity.mean() == pytest.approx(fine.activity.mean(), rel=0.05)


def test_no_lesion_lies_in_the_bladder_or_the_heart():
    grid = Grid.axial((90, 50, 50), (6, 6, 6), (-150, -180, -200))
    for seed in range(6):
        rendering = draw_patient(body(0), "FDG", np.random.default_rng(seed), 25).render(grid)
        lesions = Mask.union((lesion.mask for lesion in rendering.lesions), grid)
        assert lesions
        assert not np.isin(
            rendering.tissues[lesions.array], [Tissue.BLADDER, Tissue.MYOCARDIUM]
        ).any()


@pytest.mark.parametrize(
    ("solid", "volume_mm3"),
    [
        (ellipsoid((1, 2, 3), (10, 15, 20)), 4 / 3 * np.pi * 3000),
        (tube([(-10, 0, 0), (10, 0, 0)], 8)[0], np.pi * 64 * 20 + 4 / 3 * np.pi * 512),
    ],
)
def test_a_solid_has_its_volume(solid, volume_mm3):
    at = np.ix_(*[np.arange(-30, 30, 0.5, dtype=np.float32) + 0.25] * 3)
    assert (solid.depth(at) > 0).sum() / 8 == pytest.approx(volume_mm3, rel=0.01)


def test_the_noise_has_its_level_and_keeps_the_mean():
    rng, grid = np.random.default_rng(0), Grid.axial((60, 60, 60), (4, 4, 4))
    scanner = Scanner.draw(rng)
    noisy = scanner.add_noise(np.ones(grid.shape, np.float32), grid, rng)[10:-10]
    assert noisy.mean() == pytest.approx(1, abs=0.02)
    assert noisy.std() == pytest.approx(scanner.noise, rel=0.2)


@pytest.mark.parametrize(
    "options",
    [{"tracer": "FET"}, {"field": "knee"}, {"voxel_mm": 0}, {"voxel_mm": 0.2}, {"seed": -1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(PetvolError):
        simulate_patient(**options)
