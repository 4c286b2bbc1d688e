"""From stored to real values: the rescale, or enhanced PET's Real World Value Mapping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from petvol.core import Floats, PetvolError
from petvol.io.dicom.files.header import Header
from petvol.io.dicom.files.planes import Plane
from petvol.io.file_errors import damaged

_UNIT_CODES = {  # from a UCUM code or annotation to Units and SUVType, in order of preference
    "{suvbw}": ("GML", "BW"),
    "bq/ml": ("BQML", ""),
    "kbq/ml": ("BQML", ""),
    "mbq/ml": ("BQML", ""),
    "{suvlbm(janma)}": ("GML", "LBMJANMA"),
    "{suvlbm(james128)}": ("GML", "LBMJAMES128"),
    "{suvlbm}": ("GML", "LBM"),
    "{suvibw}": ("GML", "IBW"),
    "{suvbsa}": ("CM2ML", "BSA"),
    "{counts}": ("CNTS", ""),
}
_MULTIPLES = {"kbq/ml": 1e3, "mbq/ml": 1e6}


def mapped_unit(header: Header) -> tuple[str, str] | None:
    """The unit of the best mapping, as classic PET's Units and SUVType."""
    code, _ = _best(header)
    return _UNIT_CODES.get(code, (code, "")) if code else None


def real_values(plane: Plane, stored: NDArray[Any], factor: float, out: Floats) -> None:
    """Fill `out` with the plane's real values, times `factor`."""
    code, mappings = _best(plane.header)
    if not mappings:
        _linear(plane, plane.header, "Rescale", stored, factor, out)
        return
    factor *= _MULTIPLES.get(code, 1)
    out[:], done = 0, np.zeros(stored.shape, bool)
    for mapping in mappings:
        first, last = (_bound(plane, mapping, end) for end in ("First", "Last"))
        inside = (stored >= first) & (stored <= last)
        values = np.empty(np.count_nonzero(inside), np.float32)
        if table := mapping.numbers("RealWorldValueLUTData"):
            values[:] = np.take(table, stored[inside].astype(int) - int(first)) * factor
        else:
            _linear(plane, mapping, "RealWorldValue", stored[inside], factor, values)
        if not np.allclose(out[inside & done], values[done[inside]], rtol=1e-3):
            raise _unmapped(plane, "two values")
        out[inside] = values
        done |= inside
    if stored[~done].any():
        raise _unmapped(plane, "no value")


def _best(header: Header) -> tuple[str, list[Header]]:
    """The code of the preferred unit and its mappings, each for a range of stored values."""
    mappings = header.items("RealWorldValueMappingSequence")
    if not mappings or header.text("Units"):
        return "", []
    by_code: dict[str, list[Header]] = {}
    for mapping in mappings:
        unit = mapping.item("MeasurementUnitsCodeSequence")
        code = (unit.text("CodeValue") or unit.text("LongCodeValue")).lower()
        code = next((part for part in _UNIT_CODES if part[0] == "{" and part in code), code)
        if mapping.values("RealWorldValueSlope") or mapping.values("RealWorldValueLUTData"):
            by_code.setdefault(code, []).append(mapping)
    best = next((code for code in (*_UNIT_CODES, *by_code) if code in by_code), "")
    return best, by_code.get(best, [])


def _linear(
    plane: Plane, holder: Header, prefix: str, stored: NDArray[Any], factor: float, out: Floats
) -> None:
    slope, intercept = (
        holder.number(key) if holder.values(key) else default
        for key, default in ((f"{prefix}Slope", 1.0), (f"{prefix}Intercept", 0.0))
    )
    if slope is None or intercept is None:
        raise damaged(str(plane), "its rescale slope or intercept is not a number")
    out[:] = stored
    out *= slope * factor
    if intercept:
        out += intercept * factor


def _bound(plane: Plane, mapping: Header, end: str) -> float:
    key = f"RealWorldValue{end}ValueMapped"
    for value in mapping.values(f"DoubleFloat{key}") or mapping.values(key):
        if isinstance(value, bytes):  # implicit VR leaves its sign to the pixels
            signed = bool(plane.header.number("PixelRepresentation"))
            return int.from_bytes(value, "little", signed=signed)
        return float(value)
    return -np.inf if end == "First" else np.inf


def _unmapped(plane: Plane, fault: str) -> PetvolError:
    return PetvolError(
        f"The Real World Value Mapping (0040,9096) of {plane} gives some of its pixels {fault}. "
        "Export the scan again, as single slices if need be."
    )
