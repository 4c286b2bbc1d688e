"""Run a function over many items, on local processes or on a Dask cluster."""

from petvol.parallel.outcome import Failure
from petvol.parallel.runner import Runner

__all__ = ["Failure", "Runner"]
