"""The viewer on a cohort: one reader's worklist, signatures, and follow-ups beside baselines."""

from petvol.viewer.review.worklist import Worklist

__all__ = ["Worklist"]
