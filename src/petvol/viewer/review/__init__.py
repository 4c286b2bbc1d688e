"""Review a cohort in the viewer: a reader's worklist, signing, and comparison with baselines."""

from petvol.viewer.review.worklist import Worklist

__all__ = ["Worklist"]
