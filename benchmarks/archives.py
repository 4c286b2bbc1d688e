"""Reading a series from Orthanc on loopback, against dicomweb-client's own retrieval and a read.

    python benchmarks/archives.py

It needs Debian's orthanc and orthanc-dicomweb. Times by the clock include Orthanc's own work.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from dicomweb_client import DICOMwebClient
from timing import DATA, median_ms, race

import petvol
from petvol import io
from petvol.io.inputs import input_hash

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from archive_servers import datasets_in, run_orthanc


def by_hand(client: DICOMwebClient, address: str) -> petvol.Image:
    *_, study, _, series = address.split("/")
    with tempfile.TemporaryDirectory() as folder:
        as_stored = (("application/dicom", "*"),)
        for n, dataset in enumerate(client.retrieve_series(study, series, as_stored)):
            dataset.save_as(Path(folder, f"{n}.dcm"))
        return petvol.read(folder)


def cpu_ms(job: partial[petvol.Image]) -> float:
    start = time.process_time()
    for _ in range(5):
        job()
    return 200 * (time.process_time() - start)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, run_orthanc("Orthanc", Path(folder)) as orthanc:
        os.environ.update(orthanc.environment)
        datasets = datasets_in(DATA / "whole-body" / "image")
        address, client = orthanc.add(datasets), DICOMwebClient(orthanc.root, orthanc.http)
        ours, theirs = partial(petvol.read, address), partial(by_hand, client, address)
        race(f"Archive to SUV, {len(datasets)} slices", ours, "dicomweb-client, a read", theirs)
        print(f"The client's own CPU time: {cpu_ms(ours):.0f} ms, against {cpu_ms(theirs):.0f} ms")
        unchanged, listing = median_ms(
            partial(input_hash, Path(address)), partial(io.search_archive, orthanc.root), repeats=3
        )
        print(f"Seeing that it is unchanged: {unchanged:.0f} ms. Listing it: {listing:.0f} ms")


if __name__ == "__main__":
    main()
