import csv
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import petvol
from petvol import Grid, Image, PetvolError
from petvol.phantom import NEMA_DIAMETERS_MM, locate_spheres, nema, simulate, tumours
from petvol.simulation.phantoms.scene import Insert, Part
from petvol.simulation.phantoms.shapes import Grown, Sphere


def quick_scan(phantom, noise=0.15, seed=0, field_mm=(110, 250, 310)):
    """Blur and noise, which is quicker than reconstructing and enough to test geometry."""
    grid = replace(phantom, field_mm=field_mm).grid((3.5, 3.5, 3.5))
    clean = ndimage.gaussian_filter(phantom.paint(grid, samples=1)[0], 0.8)
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=grid.shape), 0.6)
    return Image(clean + noise * np.sqrt(clean) * grain / grain.std(), grid)


def assert_found(image, phantom, within_mm=1.0):
    true = {target.diameter_mm: target.shape.centre for target in phantom.targets}
    found = locate_spheres(image)
    assert [sphere.diameter_mm for sphere in found] == sorted(true, reverse=True)
    for sphere in found:
        assert np.linalg.norm(np.subtract(sphere.centre, true[sphere.diameter_mm])) < within_mm
    return found


def with_sphere(phantom, centre, diameter_mm, contrast=8):
    sphere = Sphere(centre, diameter_mm)
    return replace(
        phantom,
        parts=(*phantom.parts, Part(Grown(sphere, 1), 0), Part(sphere, contrast)),
        targets=(*phantom.targets, Insert("", sphere, diameter_mm)),
    )


def without(diameter_mm):
    return [0 if d == diameter_mm else d for d in NEMA_DIAMETERS_MM]


@pytest.fixture(scope="module")
def plain():
    phantom = nema(6, rotation_deg=17, shift_mm=(3, -2, 4))
    return quick_scan(phantom), phantom


@pytest.mark.parametrize(("rotation", "tilt"), [(101, 8), (200, -35), (333, 90)])
@pytest.mark.parametrize("way", [1, -1])
def test_any_rotation_or_tilt_in_either_order(rotation, tilt, way):
    phantom = nema(5, diameters_mm=NEMA_DIAMETERS_MM[::way], rotation_deg=rotation, tilt_deg=tilt)
    assert_found(quick_scan(phantom, field_mm=(170, 230, 300)), phantom)


def test_spheres_screwed_in_out_of_order():
    phantom = nema(diameters_mm=(37, 10, 22, 28, 13, 17))
    assert_found(quick_scan(phantom), phantom)


@pytest.mark.parametrize("missing", NEMA_DIAMETERS_MM)
def test_a_missing_sphere_is_left_out(missing):
    phantom = nema(diameters_mm=without(missing), rotation_deg=missing)
    assert_found(quick_scan(phantom, seed=int(missing)), phantom)


@pytest.mark.parametrize("contrasts", [(0, 0, 4, 4, 4, 4), (8, 8, 0, 8, 8, 8)])
def test_cold_spheres(contrasts):
    phantom = nema(contrasts=contrasts, rotation_deg=40)
    found = assert_found(quick_scan(phantom, noise=0.1), phantom, within_mm=1.5)
    assert [sphere.cold for sphere in found] == [fill == 0 for fill in contrasts]


@pytest.mark.parametrize(("seat", "offset_mm"), [(0, 12), (2, -25), (4, 6), (5, 18)])
def test_a_sphere_off_the_plane(seat, offset_mm):
    diameter, (x, y, _) = NEMA_DIAMETERS_MM[seat], nema().targets[seat].shape.centre
    phantom = with_sphere(nema(diameters_mm=without(diameter)), (x, y, offset_mm), diameter)
    assert_found(quick_scan(phantom), phantom)


def test_hot_stems_do_not_pull_the_centres():
    phantom = nema(20, stems=True, tilt_deg=10)
    assert_found(quick_scan(phantom, noise=0.05), phantom, within_mm=0.3)


def test_end_slices_far_hotter_than_the_spheres(plain):
    image, phantom = plain
    array = image.array.copy()
    for ends in (np.s_[:4], np.s_[-4:]):
        array[ends] *= np.random.default_rng(0).lognormal(0, 1.5, array[ends].shape)
    assert array.max() > 50 * image.array.max()
    assert_found(Image(array, image.grid), phantom)


def test_spheres_in_plain_water():
    phantom = nema()
    phantom = replace(phantom, parts=phantom.parts[2:])
    assert_found(quick_scan(phantom), phantom)


def test_a_reconstructed_scan_with_every_trouble_at_once():
    phantom = nema(
        diameters_mm=(10, 13, 17, 0, 28, 37),
        contrasts=(8, 8, 8, 8, 0, 8),
        rotation_deg=250,
        tilt_deg=15,
        stems=True,
    )
    (scan,) = simulate(phantom, "discovery-ls", voxels=["large"])
    assert_found(scan.image, phantom, within_mm=2)


def test_cold_walls_at_low_contrast_do_not_change_the_names():
    phantom = nema(contrasts=(0, 0, 2.5, 2.5, 2.5, 2.5))
    assert_found(quick_scan(phantom, noise=0.01), phantom)


def test_small_hot_spheres_beside_cold_and_missing_ones_keep_their_names():
    phantom = nema(diameters_mm=without(22), contrasts=(0, 0, 4, 4, 4, 4), tilt_deg=-12)
    (scan,) = simulate(phantom, "discovery-ls", minutes=[2], voxels=["large"])
    assert_found(scan.image, phantom, within_mm=2)


def test_storage_order_position_and_scale_change_nothing(plain):
    image, _ = plain
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec([0.4, -1.1, 2]).as_matrix()
    motion[:3, 3] = (40, -300, 900)
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = image.grid.shape[0] - 1
    array = 3000 * image.array[::-1].transpose(2, 0, 1)
    moved = Image(array, Grid(array.shape, (motion @ image.grid.affine @ flip)[:, [2, 0, 1, 3]]))
    for before, after in zip(locate_spheres(image), locate_spheres(moved), strict=True):
        assert after.diameter_mm == before.diameter_mm
        assert after.centre == pytest.approx((motion @ [*before.centre, 1])[:3], abs=0.1)


@pytest.mark.parametrize(
    "phantom",
    [nema(diameters_mm=()), nema(diameters_mm=(37, 28)), tumours(1), tumours(2)],
    ids=["no spheres", "two spheres", "tumours", "other tumours"],
)
def test_a_phantom_without_the_spheres_is_refused(phantom):
    with pytest.raises(PetvolError, match="No NEMA spheres"):
        locate_spheres(quick_scan(phantom))


@pytest.mark.parametrize("shape", [(30, 60, 60), (1, 60, 60), (1, 1, 1)])
@pytest.mark.parametrize("noise", [0, 1])
def test_an_image_of_nothing_is_refused(shape, noise):
    array = noise * np.random.default_rng(0).exponential(size=shape)
    with pytest.raises(PetvolError, match="No NEMA spheres"):
        locate_spheres(Image(array, Grid.axial(shape, (3, 3, 3))))


def test_voxels_larger_than_a_sphere_are_refused():
    with pytest.raises(PetvolError, match="Voxels of 30 mm"):
        locate_spheres(Image(np.ones((9, 9, 9)), Grid.axial((9, 9, 9), (30, 3, 3))))


def test_a_patient_is_refused(data):
    with pytest.raises(PetvolError, match="No NEMA spheres"):
        locate_spheres(petvol.read(data / "whole-body" / "image"))


@pytest.mark.parametrize(
    ("name", "from_mm", "within_mm"), [("nema-real", 10, 0.5), ("nema-stir", 17, 1)]
)
def test_centres_on_the_public_phantoms(data, name, from_mm, within_mm):
    with (data / f"{name}/cases.csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    for scan, rows in groupby(cases, lambda row: row["image"]):
        found = {s.diameter_mm: s.centre for s in locate_spheres(petvol.read(data / name / scan))}
        assert len(found) == 6, scan
        for row in rows:
            if (diameter := float(row["diameter_mm"])) >= from_mm:
                true = [float(row[f"centre_{axis}"]) for axis in "xyz"]
                assert np.linalg.norm(np.subtract(found[diameter], true)) < within_mm, scan
