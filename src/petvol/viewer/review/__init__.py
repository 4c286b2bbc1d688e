"""Review a cohort in the viewer: a reader's worklist, signing, and adjudication."""

from petvol.viewer.review.adjudication import AdjudicationList
from petvol.viewer.review.scan_list import ScanList
from petvol.viewer.review.worklist import Worklist

__all__ = ["AdjudicationList", "ScanList", "Worklist"]
