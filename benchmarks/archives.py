"""Reading a series from Orthanc on loopback, against dicomweb-client's own retrieval and a read.

    python benchmarks/archives.py

It needs Debian's orthanc and orthanc-dicomweb. Elapsed times include Orthanc's work; CPU times
are the client's alone.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from dicomweb_client import DICOMwebClient
from timing import WHOLE_BODY, median_times, race

import petvol
from petvol import io
from petvol.core.location import parse_location
from petvol.io.inputs import input_hash

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from archive_servers import datasets_in, run_orthanc


def read_with_client(client: DICOMwebClient, address: str) -> petvol.Image:
    *_, study, _, series = address.split("/")
    with tempfile.TemporaryDirectory() as folder:
        as_stored = (("application/dicom", "*"),)
        for n, dataset in enumerate(client.retrieve_series(study, series, as_stored)):
            dataset.save_as(Path(folder, f"{n}.dcm"))
        return petvol.read(folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, run_orthanc("Orthanc", Path(folder)) as orthanc:
        os.environ.update(orthanc.environment)
        datasets = datasets_in(WHOLE_BODY)
        address, client = orthanc.add(datasets), DICOMwebClient(orthanc.root, orthanc.http)
        ours, theirs = partial(petvol.read, address), partial(read_with_client, client, address)
        race(f"Archive to SUV, {len(datasets)} slices", ours, "dicomweb-client, a read", theirs)
        unchanged, listing = median_times(
            partial(input_hash, parse_location(address)),
            partial(io.search_archive, orthanc.root),
            repeats=3,
        )
        print(f"Seeing that it is unchanged: {unchanged}. Listing it: {listing}")


if __name__ == "__main__":
    main()
