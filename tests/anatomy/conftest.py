from functools import cache

import pytest
from anatomy_builders import whole_body

import petvol

_BODIES = {"whole-body": "whole-body/image", "thorax": "thorax/pet", "psma": "psma/pet.nii.gz"}


@pytest.fixture(scope="session")
def patient():
    return whole_body()


@pytest.fixture(scope="session")
def real(data):
    """Reads one of the three real bodies by name."""

    @cache
    def read(name):
        return petvol.read(data / _BODIES[name], **({"unit": "SUVbw"} if name == "psma" else {}))

    return read


@pytest.fixture(scope="session")
def implants(data):
    """Each scan with implanted lesions, and their mask."""
    scans = []
    for path in sorted(data.glob("implants/*[0-9].nii.gz")):
        image = petvol.read(path, unit="SUVbw")
        truth = petvol.read(path.with_name(path.name.replace(".nii", "_truth.nii")))
        scans.append((image, petvol.Mask.from_array(truth.array, image.grid)))
    assert len(scans) == 10
    return scans


@pytest.fixture(scope="session")
def without_liver(data):
    """Crops round sarcomas, and phantoms."""
    patterns = "sarcoma-clicks/*[0-9].nii.gz", "sarcoma/nifti/*/PET_image*", "nema-stir/*_5.nii.gz"
    paths = [path for pattern in patterns for path in sorted(data.glob(pattern))]
    assert len(paths) > 50
    return [petvol.read(path, unit="SUVbw") for path in paths]
