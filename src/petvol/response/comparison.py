"""One follow-up against its baseline, as rows of response.csv and tracks.csv."""

from petvol.response.criteria import CRITERIA
from petvol.response.measurements import Measurements, Row, to_sul

_ENDS = ("from", "to")
_ORDER = (
    *("percist", "provisional", "reason", "sul_peak_from", "sul_peak_to", "sul_peak_change"),
    *("sul_peak_change_percent", "liver_from", "liver_to", "blood_pool_from", "blood_pool_to"),
    *("threshold", "tmtv_ml_from", "tmtv_ml_to", "tlg_from", "tlg_to", "dmax_mm_from"),
    *("dmax_mm_to", "new_lesions", "lesion_to_liver", "lesion_to_blood_pool", "deauville"),
    *("suv_max_from", "suv_max_to", "suv_max_change_percent", "sul_formula", "unchecked"),
)
RESPONSE_COLUMNS = (*_ORDER, *(name for names in CRITERIA for name in names if name not in _ORDER))
TRACK_COLUMNS = (
    *("status", "lesions_from", "lesions_to", "volume_ml_from", "volume_ml_to"),
    *("sul_peak_from", "sul_peak_to", "peak_from", "peak_to", "by_reader"),
)


class Comparison(Measurements):
    def track_rows(self) -> list[Row]:
        rows = []
        for track in self.tracks:
            linked = any(each.origin is not None for each in track.after.lesions)
            row: Row = {"status": track.status, "by_reader": linked}
            for end, side, scan in zip(_ENDS, (track.before, track.after), self.sul, strict=True):
                row[f"lesions_{end}"] = " and ".join(str(r.number) for r in side.lesions) or None
                row[f"volume_ml_{end}"], row[f"peak_{end}"] = side.volume_ml, side.peak
                row[f"sul_peak_{end}"] = to_sul(side.peak, scan.factor)
            rows.append(row)
        return rows

    def row(self) -> Row:
        _, unknown = self.differences
        first, later = (scan.image.source.identity for scan in self.scans)
        if recoded := " and ".join(first.differences(later)):
            unknown = [*unknown, f"{recoded} (the user states that the patient is the same)"]
        references = self.references
        row: Row = {
            "provisional": not all(scan.reviewed for scan in self.scans),
            "sul_formula": self.sul[0].formula,
            "threshold": references[0].threshold if references and not self.is_psma else None,
            "unchecked": "; ".join(unknown),
        }
        for n, (end, scan) in enumerate(zip(_ENDS, self.sul, strict=True)):
            row[f"liver_{end}"] = scan.liver and scan.liver.mean
            row[f"blood_pool_{end}"] = scan.aorta and scan.aorta.mean
            if self.matcher.alignment.trusted:
                row |= {f"{name}_{end}": value for name, value in self.figures[n].items()}
        if self.tracks:
            row["new_lesions"] = len(self.new)
        if (peak := self.residual_sul_peak) is not None:
            for name in ("liver", "blood_pool"):
                row[f"lesion_to_{name}"] = row[f"{name}_to"] and peak / row[f"{name}_to"]
        for columns, criterion in CRITERIA.items():
            row.update(zip(columns, criterion(self), strict=False))
        if row["percist"] != "not evaluable":
            row["sul_peak_change"] = (row["sul_peak_to"] or 0) - row["sul_peak_from"]
            for name in ("sul_peak", "suv_max"):
                ratio = (row[f"{name}_to"] or 0) / row[f"{name}_from"]
                row[f"{name}_change_percent"] = 100 * (ratio - 1)
        return row
