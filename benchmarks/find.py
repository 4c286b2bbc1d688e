"""How well the organ network labels normal uptake and proposes lesions, on the public scans.

`--pictures FOLDER` draws every error. Which uptake of the four real bodies is tumour, normal or
doubtful is model-labelled, apart from the two tumours that come with a contour or a position.
"""

import argparse
import csv
import resource
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from timing import DATA

import petvol
from petvol import Grid, Image, Mask
from petvol.anatomy.basins import follow, uphill
from petvol.anatomy.body_map import map_body
from petvol.anatomy.division import divide_region
from petvol.anatomy.proposals import propose_lesions
from petvol.anatomy.reference_centres import liver_centre
from petvol.measurement import preselect
from petvol.measurement.morphology import masks_overlap
from petvol.simulation.patients import simulate_patient

BODIES = {
    "whole-body": "whole-body/image",
    "thorax": "thorax/pet",
    "cervix": "cervix/pet",
    "psma": "psma/pet.nii.gz",
}
# Balls, as x, y, z and radius in mm.
TUMOURS = {
    "whole-body": [(62, 20, -795, 75)],
    "thorax": [(-43, -15, -120, 50), (-8, -37, 13, 35)],
    "cervix": [(-2.7, 62, 88, 26)],
    "psma": [],
}
DOUBTFUL = {"thorax": [(23, 5, -101, 25)]}
"""Uptake that may be either, and counts neither way."""
CERVIX_TUMOUR = (-2.7, 57.4, 90.7)
SMALL_ML = np.pi / 6 * 1.3**3


def read(path: str | Path) -> Image:
    """The voxels alone, so that no header gives the tracer away."""
    image = petvol.read(DATA / path, **({} if (DATA / path).is_dir() else {"unit": "SUVbw"}))
    return Image(image.array, image.grid, image.unit)


def within(balls: list[tuple[float, ...]], point: np.ndarray) -> bool:
    return any(np.linalg.norm(np.subtract(point, ball[:3])) <= ball[3] for ball in balls)


def hottest(image: Image, mask: Mask) -> tuple[np.ndarray, float]:
    values = image.array[mask.window][mask.block]
    return mask.points[values.argmax()], float(values.max())


def tumour_in(image: Image, region: Mask, balls: list[tuple[float, ...]]) -> Mask:
    """The voxels of a region whose uptake climbs to a peak in one of the balls."""
    peaks = follow(uphill(image.array[region.window], region.block, image.grid.spacing_mm))
    inside = region.block.copy()
    inside[region.block] = [within(balls, point) for point in region.points[peaks]]
    return Mask.from_array(inside, image.grid, region.window)


def touches(mask: Mask, at: tuple[float, ...]) -> bool:
    """Whether the point is in the mask, or in a voxel beside it."""
    voxel = np.array(mask.grid.voxel_at(at))
    return bool(mask.over(mask.grid.clip(voxel - 1, voxel + 2)).any())


@dataclass
class Scan:
    """One scan, with all that the network says of it. The tracer is not given."""

    name: str
    image: Image
    pictures: Path | None
    errors: Counter = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.map = map_body(self.image)
        self.proposals = propose_lesions(self.image, self.map)
        self.regions = [divide_region(self.image, r, self.map) for r in preselect(self.image)]
        self.parts = [part for parts in self.regions for part in parts]
        self.removed = Mask.union((p.mask for p in self.parts if p.certain), self.image.grid)

    def is_cut(self, lesion: Mask) -> bool:
        """Whether removing the certain organs takes over a fifth of what SUV 4 holds of it."""
        held = lesion & Mask.union((part.mask for part in self.parts), self.image.grid)
        if cut := (held & self.removed).voxels > 0.2 * held.voxels:
            self.draw("cut", held & self.removed)
        return cut

    def is_proposed(self, lesion: Mask) -> bool:
        if not (proposed := any(touches(lesion, p.at) for p in self.proposals)):
            self.draw("missed", lesion)
        return proposed

    def false_proposals(self, body: str, lesions: list[Mask]) -> int:
        known = TUMOURS.get(body, []) + DOUBTFUL.get(body, [])
        false = [
            proposal
            for proposal in self.proposals
            if not within(known, np.array(proposal.at))
            and not any(touches(lesion, proposal.at) for lesion in lesions)
        ]
        for proposal in false:
            self.draw("false", proposal.mask, f"{proposal.site}, {proposal.likelihood:.2f}")
        return len(false)

    def draw(self, kind: str, mask: Mask, note: str = "") -> None:
        """A projection and three planes through the error."""
        self.errors[kind] += 1
        if not self.pictures:
            return
        at, suv = hottest(self.image, mask)
        array, inside, spacing = self.image.array, mask.array, self.image.grid.spacing_mm
        voxel = self.image.grid.voxel_at(at)
        figure = Figure(figsize=(10, 2.9), layout="constrained")
        views = [(1, array.max(axis=1), inside.any(axis=1))]
        views += [(a, array.take(voxel[a], a), inside.take(voxel[a], a)) for a in range(3)]
        for index, (axes, (axis, plane, outline)) in enumerate(
            zip(figure.subplots(1, 4), views, strict=True)
        ):
            (row, column), (down, across) = np.delete(voxel, axis), np.delete(spacing, axis)
            shown = np.sqrt(np.maximum(plane, 0))
            axes.imshow(shown, "gray_r", vmin=0, vmax=np.sqrt(max(suv, 8)), aspect=down / across)
            axes.contour(outline, [0.5], colors="red", linewidths=0.6)
            reach = np.array([-1, 1]) * (130 if index else 300)
            rows = row + reach / down
            axes.set(xlim=column + reach / across, ylim=rows if axis else rows[::-1])
            axes.set_axis_off()
        where = ",".join(f"{x:.0f}" for x in at)
        figure.suptitle(
            f"{kind}: {self.name} at {where}, SUV {suv:.1f}, {mask.volume_ml:.1f} mL {note}"
        )
        figure.savefig(self.pictures / f"{kind}-{self.name}-{self.errors[kind]}.png", dpi=80)


def real_bodies(pictures: Path | None) -> None:
    for name, path in BODIES.items():
        scan = Scan(name, read(path), pictures)
        image, counts = scan.image, Counter()
        for parts in scan.regions:
            region = Mask.union((part.mask for part in parts), image.grid)
            if within(DOUBTFUL.get(name, []), hottest(image, region)[0]):
                continue
            if tumour := tumour_in(image, region, TUMOURS[name]):
                counts.update(tumours=1, cut=scan.is_cut(tumour))
            if normal := region - tumour:
                unlabelled = normal - Mask.union((p.mask for p in parts if p.organ), image.grid)
                labelled = unlabelled.voxels <= 0.2 * normal.voxels
                certain = (normal - scan.removed).voxels <= 0.2 * normal.voxels
                counts.update(normal=1, labelled=labelled, certain=certain)
                if not labelled:
                    scan.draw("unlabelled", unlabelled)
        found = sum(any(within([b], np.array(p.at)) for p in scan.proposals) for b in TUMOURS[name])
        centre = liver_centre(image, scan.map)
        print(
            f"{name} (judged {scan.map.tracer}): {counts['labelled']} of {counts['normal']} normal "
            f"regions labelled, {counts['certain']} as certain; {counts['cut']} of "
            f"{counts['tumours']} tumour regions cut; {found} of {len(TUMOURS[name])} tumours "
            f"proposed; {scan.false_proposals(name, [])} false proposals; "
            f"liver sphere at {centre and np.round(centre).tolist()}"
        )
        if name == "cervix":
            voxel = image.grid.voxel_at(CERVIX_TUMOUR)
            for part in next(ps for ps in scan.regions if any(voxel in p.mask for p in ps)):
                print(
                    f"  {'the tumour lies in' if voxel in part.mask else 'beside it'}: "
                    f"{part.organ or 'lesion'}{', certain' * part.certain}, "
                    f"{part.mask.volume_ml:.1f} mL, SUVmax {hottest(image, part.mask)[1]:.1f}"
                )


def graded_scans(folder: str) -> Iterator[tuple[str, Image, list[tuple[Mask, dict[str, str]]]]]:
    """Each image of a graded set, with its lesions and their rows."""
    with (DATA / folder / "cases.csv").open(newline="") as table:
        cases = {(row["image"], row["label"]): row for row in csv.DictReader(table)}
    for name in sorted({image for image, _ in cases}):
        rows = [row for (image, _), row in cases.items() if image == name]
        image, truth = read(f"{folder}/{name}"), read(f"{folder}/{rows[0]['truth']}")
        lesions = [Mask.from_array(truth.array == int(r["label"]), image.grid) for r in rows]
        yield name.removesuffix(".nii.gz"), image, list(zip(lesions, rows, strict=True))


def added_lesions(pictures: Path | None) -> None:
    for folder in ("implants", "neighbours"):
        counts, false = Counter(), []
        for name, image, lesions in graded_scans(folder):
            scan = Scan(f"{folder}-{name}", image, pictures)
            centre = liver_centre(image, scan.map)
            clear = centre and all(
                np.linalg.norm(m.points - centre, axis=1).min() > 15 for m, _ in lesions
            )
            counts.update(scans=1, sphere=bool(clear))
            for lesion, row in lesions:
                size = "small" if float(row["true_ml"]) < SMALL_ML else "large"
                counts.update({size: 1, f"{size} proposed": scan.is_proposed(lesion)})
                counts.update(cut=scan.is_cut(lesion))
            body = name.split("-")[0].replace("fdg", "whole-body")
            false.append(scan.false_proposals(body, [lesion for lesion, _ in lesions]))
        print(
            f"{folder}: proposed {counts['large proposed']} of {counts['large']} from 13 mm and "
            f"{counts['small proposed']} of {counts['small']} under; {counts['cut']} cut; "
            f"false proposals {false}, median {statistics.median(false)}; "
            f"a liver sphere clear of lesions on {counts['sphere']} of {counts['scans']}"
        )


def mimics(pictures: Path | None) -> None:
    """Masses that look like an organ: smooth ones near the bladder, and hollow ones in a lung."""
    rng, counts = np.random.default_rng(0), Counter()
    for name, path in BODIES.items():
        image = read(path)
        organs, spacing_mm = map_body(image).organs(), image.grid.spacing_mm
        places = [
            ("chest", organs[lung].points.mean(axis=0)) for lung in ("right lung", "left lung")
        ]
        if "bladder" in organs:
            centre = organs["bladder"].points.mean(axis=0)
            places += [("pelvic", centre + step) for step in np.array([(0, 0, 85), (50, 20, 70)])]
        points = image.grid.to_patient(np.moveaxis(np.indices(image.grid.shape), 0, -1))
        for number, (kind, centre) in enumerate(places * 2):
            radius = np.linalg.norm((points - centre) / rng.uniform(24, 42, 3), axis=-1)
            inside = (radius <= 1) & ~organs["heart"].array
            tumour = inside & (radius > 0.6) if kind == "chest" else inside
            added = ndimage.gaussian_filter(tumour * rng.uniform(7, 25), 3 / spacing_mm)
            changed = Image(image.array + added, image.grid, image.unit)
            scan, mass = (
                Scan(f"{name}-{kind}-{number}", changed, pictures),
                Mask.from_array(tumour, image.grid),
            )
            counts.update({kind: 1, f"{kind} cut": scan.is_cut(mass)})
            counts.update({f"{kind} proposed": scan.is_proposed(mass)})
    for kind in ("pelvic", "chest"):
        print(
            f"{kind} masses: of {counts[kind]}, {counts[f'{kind} cut']} cut and "
            f"{counts[f'{kind} proposed']} proposed"
        )


def synthetic(pictures: Path | None) -> None:
    """Crowded patients that no network has seen. Lesions that overlap another are not counted."""
    counts, false = Counter(), []
    for seed in range(800_000, 800_012):
        patient = simulate_patient("FDG" if seed % 3 else "PSMA", seed=seed, patterns=14)
        scan = Scan(f"synthetic-{seed}", patient.image, pictures)
        masks = [lesion.mask for lesion in patient.lesions]
        for lesion in patient.lesions:
            if sum(masks_overlap(lesion.mask, other) for other in masks) == 1:
                size = "small" if lesion.volume_ml < SMALL_ML else "large"
                counts.update({size: 1, f"{size} proposed": scan.is_proposed(lesion.mask)})
                counts.update(cut=scan.is_cut(lesion.mask))
        false.append(scan.false_proposals("synthetic", masks))
    print(
        f"synthetic: proposed {counts['large proposed']} of {counts['large']} from 13 mm and "
        f"{counts['small proposed']} of {counts['small']} under; {counts['cut']} cut; "
        f"a median of {statistics.median(false)} false proposals"
    )


def sarcomas(pictures: Path | None) -> None:
    tight = [(n, image, lesions[0][0]) for n, image, lesions in graded_scans("sarcoma-clicks")]
    wide = []
    for folder in sorted(DATA.glob("sarcoma/nifti/*")):
        image, truth = read(folder / "PET_image.nii.gz"), read(folder / "PET_mask.nii.gz")
        wide.append((folder.name, image, Mask.from_array(truth.array, image.grid)))
    for title, scans in (("sarcoma-clicks", tight), ("sarcoma", wide)):
        counts = Counter()
        for name, image, tumour in scans:
            scan = Scan(f"{title}-{name}", image, pictures)
            counts.update(cut=scan.is_cut(tumour), proposed=scan.is_proposed(tumour))
            counts.update(sphere=liver_centre(image, scan.map) is not None)
        print(
            f"{title}: of {len(scans)} tumours {counts['cut']} cut and {counts['proposed']} "
            f"proposed; a liver sphere on {counts['sphere']}"
        )


def phantoms(_: Path | None) -> None:
    counts = Counter()
    for folder in ("nema-real", "nema-stir", "lesions"):
        for _, image, _ in graded_scans(folder):
            body_map = map_body(image)
            counts.update(scans=1, sphere=liver_centre(image, body_map) is not None)
            counts.update(organs=bool(body_map.organs()))
    print(
        f"phantoms: of {counts['scans']} scans, a liver sphere on {counts['sphere']} and some "
        f"organ on {counts['organs']}"
    )


def time_one(total_body: bool) -> str:
    """Runs in a process of its own, so that the peak memory is this scan's alone."""
    image = read(BODIES["whole-body"])
    if total_body:
        grid = Grid.axial((645, 440, 440), (1.65,) * 3, (-362, -362, image.grid.affine[2, 3]))
        array = np.empty(grid.shape, np.float32)
        for index in range(len(array)):
            source = image.array[index * len(image.array) // len(array)]
            ndimage.zoom(np.pad(source, 13), 440 / (len(source) + 26), array[index], order=1)
        image = Image(array, grid, image.unit)
    seconds = []
    for _ in range(3):
        start = time.process_time()
        propose_lesions(image, body_map := map_body(image))
        seconds.append(time.process_time() - start)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    regions, start = preselect(image, suv=1.5, min_ml=0), time.process_time()
    for region in regions:
        divide_region(image, region, body_map)
    return (
        f"{image.grid}: {seconds[0]:.2f} s of CPU at first and {min(seconds):.2f} s after, peak "
        f"{peak_gb:.2f} GB; {len(regions)} regions divided in {time.process_time() - start:.2f} s"
    )


def speed(_: Path | None) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print(*pool.map(time_one, (False, True)), sep="\n")


def main() -> None:
    every = (speed, real_bodies, added_lesions, mimics, synthetic, sarcomas, phantoms)
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--pictures", type=Path)
    options = parser.parse_args()
    if options.pictures:
        options.pictures.mkdir(parents=True, exist_ok=True)
    for name in options.sections or sections:
        sections[name](options.pictures)


if __name__ == "__main__":
    main()
