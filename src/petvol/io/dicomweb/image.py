"""From a series' address to an image."""

from dataclasses import replace
from pathlib import Path

from petvol.core import Image, PetvolError
from petvol.core.errors import advice
from petvol.io.dicom.header import Instance
from petvol.io.dicom.image import read_series
from petvol.io.dicomweb.in_memory_series import InMemory, RetrievedSeries, retrieving_once
from petvol.io.dicomweb.retrieval import retrieve
from petvol.suv.overrides import Overrides


def read_retrieved(path: Path, given: Overrides, modality: str) -> Image:
    """The refusals here spare those of a folder, which quote the series' description."""
    if given.series is not None:
        option = "$series" if modality == "PT" else "$ct_series"
        raise PetvolError(f"{path} is one series already.", advice(f"Leave {option} out."))
    with retrieving_once():
        instances = retrieve(path)
        if modality == "CT" and instances[0].header.text("Modality") != "CT":
            raise PetvolError(f"{path} is no CT. Give a CT series.")
        image = read_series(path, given, modality)
    headers = {instance.path.absolute(): _header(instance) for instance in instances}
    series = RetrievedSeries(**vars(image.source.dicom), headers=headers)
    return replace(image, source=replace(image.source, dicom=series))


def _header(instance: Instance) -> InMemory:
    """A compressed instance is kept whole."""
    with instance.open() as file:
        return InMemory(file.read(instance.pixels[0] if instance.pixels else -1))
