import json
from typing import NamedTuple

import patient
import pytest

from petvol import io
from petvol.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def failure(self):
        """The message of a command that failed as it should: in one line, and nothing else."""
        assert self.status != 0
        (line,) = self.err.splitlines()
        assert line.startswith("petvol: ")
        return line


@pytest.fixture
def petvol(capfd):
    """Runs a command in this process. A tuple is typed as a point."""

    def run(*words):
        status = main([patient.typed(w) if isinstance(w, tuple) else str(w) for w in words])
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def dicom(tmp_path_factory):
    return patient.write_pet(tmp_path_factory.mktemp("scans") / "Müller Zoë" / "pet")


@pytest.fixture(scope="session")
def nifti(dicom):
    io.write_image(io.read(dicom), path := dicom.parent / "P0471.nii.gz")
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
