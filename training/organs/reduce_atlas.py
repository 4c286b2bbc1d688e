"""Makes the generator's organ maps: `python -m training.organs.reduce_atlas FOLDER`.

FOLDER holds label maps from the TotalSegmentator data set, and `labels.csv` with their names. Each
map is turned upright, centred on its fifth lumbar vertebra and sampled at 3 mm.
"""

import argparse
import csv
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from petvol.simulation.patients import atlas


def reduce_map(path: Path, numbers: dict[str, int]) -> np.ndarray:
    """One label map on the atlas's grid."""
    nifti = nibabel.load(path)
    labels = np.asarray(nifti.dataobj).astype(np.uint8)
    to_zyx = np.array([[0, 0, 1], [0, -1, 0], [-1, 0, 0]]) @ nifti.affine[:3, :3]

    def centre(name: str) -> np.ndarray:
        return np.argwhere(labels == numbers[name]).mean(axis=0)

    origin = centre("vertebrae_L5")
    highest = "vertebrae_T1" if (labels == numbers["vertebrae_T1"]).any() else "vertebrae_L1"
    up = to_zyx @ (centre(highest) - origin) * (1, 0, 1)
    up /= np.linalg.norm(up)
    left = to_zyx @ (centre("hip_left") - centre("hip_right"))
    left -= up * (left @ up)
    left /= np.linalg.norm(left)
    to_index = np.linalg.inv(to_zyx) @ np.column_stack([up, np.cross(left, up), left])
    offset = origin + to_index @ atlas.ORIGIN_MM
    return ndimage.affine_transform(labels, to_index * atlas.VOXEL_MM, offset, atlas.SHAPE, order=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with (folder / "labels.csv").open(newline="") as table:
        numbers = {row["name"]: int(row["label"]) for row in csv.DictReader(table)}
    maps = {name: reduce_map(folder / f"{name}.nii.gz", numbers) for name in atlas.ABDOMENS}
    np.savez_compressed(atlas.FILE, names=["", *sorted(numbers, key=numbers.get)], **maps)


if __name__ == "__main__":
    main()
