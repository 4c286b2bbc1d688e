"""The base class that lets NumPy convert, and notebooks show, an image, a mask or a lesion."""

from abc import ABC, abstractmethod
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

import petvol


class Volume(ABC):
    @abstractmethod
    def _voxels(self) -> NDArray[Any]:
        """The array of the whole grid."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._voxels(), dtype=dtype, copy=copy)

    def _repr_html_(self) -> str:
        """A picture for notebooks. `petvol.show` loads the renderer only when it is called."""
        return petvol.show(cast("petvol.Image | petvol.Mask | petvol.Lesion", self)).html
