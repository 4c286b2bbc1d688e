"""Building and saving data sets that refer to an image's source series."""

from collections.abc import Collection, Iterable
from datetime import datetime
from io import BytesIO
from typing import Any

from pydicom import Dataset, FileDataset, dcmread, dcmwrite
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid

from petvol.core import Bools, Image, Mask, PetvolError
from petvol.core.registered_ct import in_own_frame
from petvol.core.uneven_grid import UnevenGrid
from petvol.core.version import VERSION
from petvol.io.dicom.files.members import locate_headers
from petvol.io.dicom.writing.raw_sequences import item
from petvol.io.file_errors import library_warnings_ignored, reading
from petvol.io.formats import not_dicom_error
from petvol.io.limits import directions
from petvol.storage.files import StrPath, new_file

_UTF_8 = "ISO_IR 192"
_ALWAYS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PositionReferenceIndicator"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")


def dataset(**attributes: Any) -> Dataset:
    ds = Dataset()
    for keyword, value in attributes.items():
        setattr(ds, keyword, value)
    return ds


def decimals(numbers: Iterable[float]) -> list[str]:
    """Decimal strings within DICOM's 16 characters, which planning systems hold to."""
    return [f"{number + 0.0:.9g}" for number in numbers]


def fit_text(text: str, size: int = 64) -> str:
    """Text as one DICOM value of at most `size` bytes."""
    plain = "".join(c if c.isprintable() else " " for c in text.replace("\\", "-"))
    return plain.encode()[:size].decode(errors="ignore").strip() or "unnamed"


def plane_of(image: Image) -> dict[str, Any]:
    """The attributes that every slice of the image's grid shares."""
    grid = image.grid
    axes = directions(grid)
    return {
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
        "ImageOrientationPatient": decimals([*axes[:, 2], *axes[:, 1]]),
        "PixelSpacing": decimals(grid.spacing_mm[1:]),
        "SliceThickness": decimals(grid.spacing_mm[:1])[0],
    }


class SourceImages:
    """The DICOM series that an image was read from, which output must refer to."""

    def __init__(self, image: Image) -> None:
        if not (series := image.source.dicom):
            raise not_dicom_error(image.source.path or "this image")
        self._masks_grid, self.image, self.series = image.grid, in_own_frame(image), series
        with reading(series.files[0]):
            first, member = next(iter(locate_headers(series).items()))
            source = dcmread(
                member.whole() if member else first, force=True, stop_before_pixels=True
            )
            # An anonymised source may lack what must be present; it is written empty.
            self.context: dict[str, Any] = {key: str(source.get(key) or "") for key in _ALWAYS}
            self.context |= {key: str(source[key].value) for key in _IF_PRESENT if source.get(key)}
        study_uid = source.get("StudyInstanceUID")
        if not (study_uid and series.sop_class_uid and all(series.instance_uids)):
            raise PetvolError(
                f"{series.files[0]} lacks the UIDs that DICOM output must refer to. "
                "Export the series again with them, or ask for NIfTI output."
            )
        # A UID that an archive has dropped is made up, the same in every file of this series.
        self.series_uid = series.series_uid or generate_uid(
            entropy_srcs=[min(series.instance_uids)]
        )
        self.frame_uid = series.frame_of_reference_uid or generate_uid(
            entropy_srcs=[self.series_uid]
        )
        self.context |= {"StudyInstanceUID": study_uid, "FrameOfReferenceUID": self.frame_uid}

    def check(self, masks: Collection[Mask]) -> None:
        if not masks:
            raise PetvolError("There is no contour to write as DICOM. Outline a lesion first.")
        for mask in masks:
            self._masks_grid.require_same(mask.grid)

    def on_slices(self, mask: Mask) -> tuple[int, Bools]:
        """The first of the series' slices that a mask reaches, and its block on those slices."""
        if mask and isinstance(grid := self.image.grid, UnevenGrid):
            return grid.sample(mask)
        return mask.window[0].start, mask.block

    def used_planes(self, mask: Mask) -> list[tuple[int, Bools]]:
        """Each of the series' slices that holds part of a mask, and that part within its window."""
        first, block = self.on_slices(mask)
        return [(index, pixels) for index, pixels in enumerate(block, first) if pixels.any()]

    @property
    def harmonised(self) -> str | None:
        """A sentence on the image's harmonisation, or `None` if it has none."""
        by = self.image.source.harmonisation
        return fit_text(f"The image was harmonised {by}.", 1024) if by else None

    def new_series(self, modality: str, sop_class: str, number: int, method: str) -> Dataset:
        """The one instance of a new series in the source's study."""
        return dataset(
            **self.context,
            **new_instance_uids(),
            SpecificCharacterSet=_UTF_8,
            SOPClassUID=sop_class,
            Modality=modality,
            SeriesNumber=number,
            SeriesDescription=method_label(method),
            InstanceNumber=1,
            Manufacturer="petvol",
            SoftwareVersions=VERSION,
        )

    def instances(self, *, implicit: bool = False) -> list[bytes]:
        """An encoded reference to each instance."""
        kind = self.series.sop_class_uid
        return [
            item(implicit=implicit, ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=uid)
            for uid in dict.fromkeys(self.series.instance_uids)
        ]

    def slice(self, index: int) -> dict[str, Any]:
        """The attributes of a reference to one slice."""
        return {
            "ReferencedSOPClassUID": self.series.sop_class_uid,
            "ReferencedSOPInstanceUID": self.series.instance_uids[index],
            "ReferencedFrameNumber": self.series.frame_numbers[index],
        }


def new_instance_uids() -> dict[str, str]:
    uids = {"SOPInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    return uids | dated("InstanceCreation")


def dated(what: str) -> dict[str, str]:
    now = datetime.now()
    return {f"{what}Date": f"{now:%Y%m%d}", f"{what}Time": f"{now:%H%M%S}"}


def method_label(method: str, size: int = 64) -> str:
    return fit_text(f"petvol {method}", size)


def encode(ds: Dataset, syntax: UID = ExplicitVRLittleEndian) -> bytes:
    if not isinstance(ds, FileDataset):  # a data set from a file keeps its character set
        ds.SpecificCharacterSet = _UTF_8
    ds.ensure_file_meta()
    ds.file_meta.TransferSyntaxUID = syntax
    buffer = BytesIO()
    with library_warnings_ignored():
        dcmwrite(buffer, ds, enforce_file_format=True)
    return buffer.getvalue()


def save(ds: Dataset, path: StrPath, overwrite: bool, syntax: UID = ExplicitVRLittleEndian) -> None:
    with new_file(path, overwrite=overwrite) as draft:
        draft.write_bytes(encode(ds, syntax))
