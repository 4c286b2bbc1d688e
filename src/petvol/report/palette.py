"""The colours of contours and of methods, in the reports and in the viewer."""

_BY_LINE = {
    "solid": ("#2196ff", "#dd0000", "#ddbb00", "#5511ee", "#990088"),
    "dashed": ("#44ddcc", "#884400", "#225588", "#ff22cc", "#998822"),
    "dotted": ("#dd99ff", "#55dd33", "#006600", "#dd7788"),
}

LINES = {colour: line for line, colours in _BY_LINE.items() for colour in colours}
"""The line in which a contour of each colour is drawn, by its name in CSS.

Colours that share a line also differ for readers with protanopia, deuteranopia or tritanopia.
"""

COLOURS = tuple(LINES)
"""Colours that can be told apart, on both white and black. The first is the lesion's own."""
