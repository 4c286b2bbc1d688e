"""The names of methods. Importing this loads nothing heavy, so commands can check them at once."""

import re

from petvol.core.errors import PetvolError

DEFAULT_METHOD = "fraction"

METHOD_NAMES = (
    *("fraction", "flab", "fcm", "t42", "t50", "tsbr", "suv2.5", "suv4"),
    *("a50p", "nestle", "gradient", "mv2", "mv3"),
)
"""The usual methods. Other percentages and SUVs are methods too, as are names joined by `+`."""

_WITH_NUMBER = re.compile(r"(t|suv)(\d{1,4}(?:[.,]\d{1,4})?)")


def method_name(text: str) -> str:
    """The canonical spelling of a method's name, which is safe in a file name."""
    names = [_single_name(part) for part in str(text).split("+")]
    if len(set(names)) < len(names):
        raise PetvolError(f"The vote {text!r} names a method twice. Name each one once.")
    return "+".join(names)


def needs_network(name: str, *, in_region: bool) -> bool:
    """Whether a method runs the network: from a click all do, in a region only `fraction`."""
    return not in_region or "fraction" in name.split("+")


def split_number(name: str) -> tuple[str, float] | None:
    """("t", 42) for `t42` and ("suv", 2.5) for `suv2.5`."""
    match = _WITH_NUMBER.fullmatch(name)
    return (match[1], float(match[2].replace(",", "."))) if match else None


def _single_name(text: str) -> str:
    name = text.strip().lower()
    if name in METHOD_NAMES:
        return name
    match split_number(name):
        case ("t", percent) if not 1 <= percent <= 100:
            raise PetvolError(
                f"{name} is not a valid percentage of the maximum. Give t1 to t100, as in t42."
            )
        case ("suv", 0):
            raise PetvolError(f"{name} would take every voxel. Give an SUV above 0, as in suv2.5.")
        case (family, number):
            return f"{family}{number:.8g}"
    raise PetvolError(
        f"There is no method {text!r}. Choose from {', '.join(METHOD_NAMES)}, any t<percent> or "
        "suv<value>, or join names with + for their majority vote."
    )
