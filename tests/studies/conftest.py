import numpy as np
import pytest
from scipy import ndimage

from petvol import Grid, Image, Mask, io
from petvol.parallel import Runner
from petvol.phantom import nema, simulate


@pytest.fixture
def here():
    """Runs a study in this process."""
    return Runner(jobs=0)


@pytest.fixture(scope="session")
def nema_scan():
    phantom = nema(8, rotation_deg=20, shift_mm=(1, -2, 1.5))
    return simulate(phantom, "discovery-ls", minutes=[10], voxels=["large"])[0]


@pytest.fixture(scope="session")
def nema_file(nema_scan, tmp_path_factory):
    path = tmp_path_factory.mktemp("Smith^John") / "nema.nii.gz"
    io.write_image(nema_scan.image, path)
    return path


@pytest.fixture(scope="session")
def cubes():
    """Cubes of 8 and of 5 voxels a side, at SUV 8 on a noisy 1, and their true masks."""
    grid = Grid.axial((30, 30, 56), (3, 3, 3))
    labels = np.zeros(grid.shape, int)
    labels[11:19, 11:19, 10:18], labels[12:17, 12:17, 38:43] = 1, 2
    noise = np.random.default_rng(0).normal(0, 0.2, grid.shape)
    array = ndimage.gaussian_filter(1 + 7.0 * (labels > 0) + noise, 0.5)
    return Image(array, grid, "SUVbw"), [Mask.from_array(labels == n, grid) for n in (1, 2)]


@pytest.fixture
def cube_table(cubes, tmp_path):
    """A table of one scan, `a`, with its truth."""
    image, masks = cubes
    io.write_image(image, tmp_path / "pet.nii.gz")
    io.write_labels(masks, image.grid, tmp_path / "truth.nii.gz")
    (tmp_path / "scans.csv").write_text("id,scan,truth\na,pet.nii.gz,truth.nii.gz\n")
    return tmp_path / "scans.csv"
