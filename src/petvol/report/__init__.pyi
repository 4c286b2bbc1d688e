from petvol.report.page import render as render
from petvol.report.palette import COLOURS as COLOURS
from petvol.report.panels import Outline as Outline
from petvol.report.panels import colour_bar_svg as colour_bar_svg
from petvol.report.panels import mip_svg as mip_svg
from petvol.report.panels import slice_svg as slice_svg
from petvol.report.upright import PLANES as PLANES
