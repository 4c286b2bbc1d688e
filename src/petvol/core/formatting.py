"""Values as a person reads them, in a terminal or on a page."""

import math


def format_value(value: object, digits: int = 4) -> str:
    """A float to `digits` significant figures with no exponent, and a dash for no value."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and math.isfinite(value):
        magnitude = math.floor(math.log10(abs(value))) if value else digits - 1
        return f"{value + 0:.{min(max(digits - 1 - magnitude, 0), digits + 1)}f}"
    return value if isinstance(value, str) else str(value)
