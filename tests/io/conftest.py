from itertools import count

import pytest
from dicom_builders import save

import petvol


@pytest.fixture
def read(tmp_path):
    """Saves data sets to a new folder, and reads them as a scan."""
    folders = count()
    return lambda made, **options: petvol.read(save(made, tmp_path / str(next(folders))), **options)
