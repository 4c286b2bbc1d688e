"""Radiopharmaceuticals, which headers and users spell in many ways."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_SYNONYMS = {  # matched in this order, in lower case and without punctuation
    "PSMA-1007": "psma1007",
    "PSMA-11": "psma11|hbed|gozetotide|illuccix|locametz",
    "PSMA-DCFPyL": "dcfpyl|piflufolastat|pylarify|pylclari|^pyl$",
    "PSMA-rh7.3": "rhpsma|psmarh|flotufolastat|posluma",
    "PSMA-617": "psma617|vipivotide",
    "PSMA": "psma",
    "FDG": "fdg|(fl.*de[sz]?oxy|de[sz]?oxy.*fl).*glu[ck]os",
    "FLT": "^flt|fluoro.*thymidine?",
    "FET": "^fet$|fluoroethyl.*tyrosine?",
    "FMISO": "fmiso|misonidazol",
    "FDOPA": "dopa$",
    "NaF": "^naf|fluoride",
    "DOTATATE": "dotatate|oxodotreotide|netspot",
    "DOTATOC": "dotatoc|edotreotide",
    "fluciclovine": "fluciclovine|facbc|axumin",
    "choline": "cholin|^fch$",
}
_ELEMENTS = {11: "c|carbon", 18: "f|fluorine", 64: "cu|copper", 68: "ga|gallium", 89: "zr"}
_NUCLIDE = re.compile(
    "|".join(rf"{mass}\W*({name})\b|\b({name})\W*{mass}" for mass, name in _ELEMENTS.items())
)
_PLACEHOLDERS = {"", "other", "unknown", "none", "na", "solution", "fluorine", "gallium"}
_HALF_LIFE_TOLERANCE = 0.03  # headers round them


@dataclass(frozen=True)
class Tracer:
    """A radiopharmaceutical, as far as it is known."""

    name: str | None = None
    """As `tracer_name` spells it."""
    half_life_s: float | None = None

    @property
    def is_psma(self) -> bool:
        return (self.name or "").startswith("PSMA")

    def difference(self, other: "Tracer") -> str | None:
        """How two tracers are known to differ. Plain "PSMA" may be any of its ligands."""
        names = {self.name, other.name}
        any_ligand = "PSMA" in names and self.is_psma and other.is_psma
        if self.name and other.name and len(names) > 1 and not any_ligand:
            return f"{self.name} and {other.name}"
        ours, theirs = self.half_life_s, other.half_life_s
        if ours and theirs and not math.isclose(ours, theirs, rel_tol=_HALF_LIFE_TOLERANCE):
            return f"nuclides with half-lives of {ours / 60:.0f} and {theirs / 60:.0f} min"
        return None


@lru_cache
def tracer_name(*spellings: str) -> str | None:
    """The standard name of a tracer, or `None` if the spellings name at most a nuclide.

    Consoles fill in FDG by default, so if the spellings name FDG and another tracer, the other
    wins.
    """
    names = [name for name in map(_name, spellings) if name]
    known = [name for name in _SYNONYMS if name in names]
    return min(known, key=lambda name: name == "FDG", default=next(iter(names), None))


def _name(spelling: str) -> str | None:
    plain = unicodedata.normalize("NFKC", spelling).casefold()  # as for the superscript in ¹⁸F
    letters = re.sub(r"[\W_]", "", _NUCLIDE.sub("", plain.replace("_", " ")))
    known = (name for name, pattern in _SYNONYMS.items() if re.search(pattern, letters))
    return next(known, None if letters in _PLACEHOLDERS else letters.upper())
