"""Lesions, placed where cancers grow and shaped by the organs round them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from petvol.core import Bools, Doubles
from petvol.simulation.patients import atlas
from petvol.simulation.patients.body import Body
from petvol.simulation.patients.deposits import Deposit
from petvol.simulation.patients.shapes import (
    Blob,
    Solid,
    along,
    direction,
    ellipsoid,
    log_uniform,
    lumpy,
    tube,
)
from petvol.simulation.patients.tissues import ORGANS, Tissue, among
from petvol.simulation.patients.uptake import (
    LESION,
    LESION_CONTRAST,
    NECROSIS,
    TissueUptake,
    Tracer,
)

NODES_ABOVE = "nodes above the diaphragm"
NODES_BELOW = "nodes below the diaphragm"

_LUNGS = (Tissue.RIGHT_LUNG, Tissue.LEFT_LUNG)
_FIRM_ORGANS = ("brain", "heart", "aorta", "liver", "spleen", "kidney", "bladder")
_FIRM = among(Tissue.PAROTID, Tissue.SUBMANDIBULAR, *(t for o in _FIRM_ORGANS for t in ORGANS[o]))
"""The organs that a lesion grows round, unless it starts in them."""
_NODAL = among(
    Tissue.VISCERAL_FAT, Tissue.MEDIASTINUM, Tissue.VESSEL, Tissue.THYMUS, *ORGANS["bowel"]
)
_SITES = {
    tissue: site
    for site, organs in {
        "head and neck": ("mouth and nose", "tonsil", "larynx", "salivary gland", "thyroid"),
        **{name: (name,) for name in ("right lung", "left lung", "liver", "spleen", "bone")},
        **{name: (name,) for name in ("oesophagus", "breast", "prostate", "uterus")},
    }.items()
    for organ in organs
    for tissue in ORGANS[organ]
}


@dataclass(frozen=True, eq=False)
class Disease:
    """Draws one patient's lesions."""

    rng: np.random.Generator
    body: Body
    tracer: Tracer
    uptake: TissueUptake
    bladder: Deposit | None
    fwhm_mm: float

    def draw(self, patterns: int) -> list[Deposit]:
        """The lesions of this many patterns of disease, such as a chain of nodes or a lung mass."""
        weights: dict[Callable[[], Iterator[Deposit]], float] = {
            self._nodal_chain: 5,
            self._anywhere: 5,
            self._beside_organ: 5,
            self._lung: 2.5,
            self._chest_mass: 1,
            self._liver_or_spleen: 2,
            self._bone: 2.5,
            self._oesophagus: 0.8,
            self._throat: 2 if self.tracer == "FDG" else 0.2,
            self._cervix if self.body.female else self._prostate: 3,
            self._abdominal_mass: 1.6,
            self._limb_mass: 1.2,
            self._breast: 0.6 * self.body.female,
        }
        chances = np.array(list(weights.values()))
        chosen = self.rng.choice(len(weights), patterns, p=chances / chances.sum())
        return [lesion for index in chosen for lesion in list(weights)[index]()]

    def _lesion(
        self, centre: Doubles, diameter_mm: float, site: str = "", suv: float | None = None
    ) -> Deposit:
        """A lumpy lesion that the scanner can show. A large one may be necrotic or have nodules."""
        rng, radius = self.rng, diameter_mm / 2
        host = Tissue(int(self.body.canvas.tissue_at(centre)))
        allowed: Bools = ~(_FIRM | among(Tissue.AIR, Tissue.SKIN))
        allowed[host] |= host in (Tissue.LIVER, Tissue.SPLEEN)
        stretch = rng.normal(0, 0.2, 3)
        blob = lumpy(rng, centre, radius * np.exp(stretch - stretch.mean()), rng.uniform(0, 0.17))
        solids: list[Solid] = [blob]
        if diameter_mm > 25 and rng.random() < 0.35:
            for _ in range(rng.integers(1, 4)):
                lobe = centre + direction(rng) * radius * rng.uniform(0.6, 1.1)
                solids.append(lumpy(rng, lobe, radius * rng.uniform(0.35, 0.75), 0.1))

        background = max(float(self.uptake.suv[host]) * bool(allowed[host]), 1.1)
        recovery = 1 - np.exp(-((0.72 * diameter_mm / self.fwhm_mm) ** 2.6))
        faintest = background * (1 + (LESION_CONTRAST.draw(rng) - 1) / recovery)
        suv = suv or LESION.of(self.tracer).draw(rng) / recovery ** rng.uniform(0, 0.8)
        suv = float(max(suv, faintest))
        parts: list[tuple[Solid, float]] = []
        if diameter_mm > 28 and rng.random() < 0.4:
            parts.append((self._core(blob), NECROSIS.draw(rng)))
        elif diameter_mm > 40 and rng.random() < 0.35:
            nodule = lumpy(rng, centre + direction(rng) * radius * 0.6, rng.uniform(6, 16), 0.1)
            parts.append((nodule, suv))
            suv = float(max(suv * rng.uniform(0.25, 0.6), 1.7 * background))
        site = site or self._site(host, centre)
        unevenness = rng.uniform(0.03, LESION.fine_sd) * min(diameter_mm / 30, 1)
        return Deposit(solids, suv, allowed, site=site, unevenness=unevenness, parts=parts)

    def _core(self, blob: Blob) -> Blob:
        share = self.rng.uniform(0.4, 0.82)
        offset = direction(self.rng) * blob.radii.min() * (1 - share) * self.rng.uniform(0, 1.3)
        return lumpy(self.rng, blob.centre + offset, blob.radii * share, 0.12, blob.axes)

    def _site(self, host: Tissue, centre: Doubles) -> str:
        if (_NODAL | _FIRM)[host] and host not in _SITES:
            return self._nodes_at(centre)
        return _SITES.get(host, "soft tissue")

    def _nodes_at(self, centre: Doubles) -> str:
        return NODES_ABOVE if centre[0] > self.body.trunk.diaphragm_z else NODES_BELOW

    def _size(self, low_mm: float, high_mm: float) -> float:
        """A diameter, more often small than large."""
        return float(low_mm * (high_mm / low_mm) ** self.rng.random() ** 1.4)

    def _scattered(self, most: int, high_mm: float, *tissues: Tissue) -> Iterator[Deposit]:
        for _ in range(int(log_uniform(self.rng, 1, most + 1))):
            yield self._lesion(self.body.point_in(self.rng, *tissues), self._size(7, high_mm))

    def _nodal_chain(self, path: Doubles | None = None) -> Iterator[Deposit]:
        rng, chains = self.rng, self.body.nodal_chains
        path = chains[rng.integers(len(chains))] if path is None else path
        suv, largest = LESION.of(self.tracer).draw(rng), log_uniform(rng, 12, 60)
        for share in rng.random(rng.integers(1, 7)):
            centre = along(path, share) + rng.normal(0, 5, 3)
            size = log_uniform(rng, max(6, largest / 3), largest)
            yield self._lesion(centre, size, self._nodes_at(centre), suv * rng.uniform(0.6, 1.3))

    def _anywhere(self) -> Iterator[Deposit]:
        """Lesions with no regard for anatomy, alone or in a cluster."""
        rng = self.rng
        tissues = [Tissue.MUSCLE, Tissue.FAT, Tissue.VISCERAL_FAT, Tissue.MEDIASTINUM]
        tissues += [Tissue.HIP_MUSCLE, Tissue.BACK_MUSCLE, Tissue.NECK_MUSCLE, Tissue.SMALL_BOWEL]
        if rng.random() < 0.7:
            yield from self._scattered(5, 45, *tissues)
            return
        centre, heading = self.body.point_in(rng, *tissues), direction(rng)
        for _ in range(rng.integers(2, 6)):
            size = self._size(10, 32)
            yield self._lesion(centre, size)
            heading = heading + direction(rng) * rng.uniform(0.2, 1.2)
            heading /= np.linalg.norm(heading)
            centre = centre + heading * (size + rng.uniform(0, 16))

    def _beside_organ(self) -> Iterator[Deposit]:
        """A lesion that touches an organ of high uptake, or is moulded round it."""
        rng = self.rng
        names = ["bladder", "bladder", "kidney", "kidney", "liver"]
        names += (
            ["heart", "heart", "brain"] if self.tracer == "FDG" else ["salivary gland", "spleen"]
        )
        name = str(rng.choice(names))
        organ = among(*ORGANS[name])
        start = self.body.point_in(rng, *ORGANS[name])
        if name == "bladder" and self.bladder:
            start = self.bladder.solids[0].bounds.mean(axis=0)
        ray = start + direction(rng) * np.arange(0, 150, 3)[:, None]
        if name == "bladder" and self.bladder:
            inside = self.bladder.solids[0].depth(list(ray.T.astype(np.float32))) > 0
        else:
            inside = organ[self.body.canvas.tissue_at(ray)]
        size, gap_mm = log_uniform(rng, 12, 75), max(rng.uniform(-3, 9), 0)
        beyond = np.flatnonzero(inside).max(initial=0) + (gap_mm + size * rng.uniform(0, 0.5)) / 3
        lesion = self._lesion(ray[min(int(beyond) + 1, len(ray) - 1)], size)
        yield replace(lesion, allowed=lesion.allowed & ~organ, gap_mm=gap_mm, apart_from=organ)

    def _lung(self) -> Iterator[Deposit]:
        yield from self._scattered(5, 70, *_LUNGS)

    def _chest_mass(self) -> Iterator[Deposit]:
        """As large as a heart, and often hollow like one."""
        centre = self.body.point_in(self.rng, *_LUNGS, Tissue.MEDIASTINUM)
        mass = self._lesion(centre, self.rng.uniform(45, 125))
        blob = mass.solids[0]
        if isinstance(blob, Blob) and self.rng.random() < 0.6:
            mass = replace(mass, parts=[(self._core(blob), NECROSIS.draw(self.rng))])
        yield mass

    def _liver_or_spleen(self) -> Iterator[Deposit]:
        organ = Tissue.LIVER if self.rng.random() < 0.85 else Tissue.SPLEEN
        for lesion in self._scattered(8, 100 if organ == Tissue.LIVER else 45, organ):
            yield replace(lesion, allowed=among(organ)) if self.rng.random() < 0.7 else lesion

    def _bone(self) -> Iterator[Deposit]:
        bones = (Tissue.MARROW, Tissue.MARROW, Tissue.FLAT_BONE, Tissue.FLAT_BONE, Tissue.LONG_BONE)
        confined = among(*bones)
        for lesion in self._scattered(30 if self.rng.random() < 0.2 else 5, 70, *bones):
            large = np.ptp(lesion.bounds, axis=0).min() > 30
            yield replace(lesion, allowed=confined) if large and self.rng.random() < 0.7 else lesion

    def _oesophagus(self) -> Iterator[Deposit]:
        rng = self.rng
        heights = rng.uniform(190, 350) + np.linspace(0, rng.uniform(20, 90), 4)
        path = np.array([atlas.centre(self.body.trunk.frame, "esophagus", z=z) for z in heights])
        radius = rng.uniform(7, 18)
        lesion = self._lesion(path[1], 2 * radius, "oesophagus")
        yield replace(lesion, solids=tube(path, radius * rng.uniform(0.7, 1.2, 4)), parts=())

    def _throat(self) -> Iterator[Deposit]:
        """A primary in the pharynx, larynx or tongue, often with nodes in the neck."""
        rng, side = self.rng, int(self.rng.integers(2))
        centre = along(self.body.head.throat, rng.random())
        centre += (0, rng.uniform(-10, 3), rng.uniform(3, 18) * (2 * side - 1))
        if rng.random() < 0.2:
            centre = self.body.point_in(rng, Tissue.TONGUE, Tissue.GUMS)
        suv = max(LESION.of(self.tracer).draw(rng), 1.8 * float(self.uptake.suv[Tissue.TONSIL]))
        yield self._lesion(centre, log_uniform(rng, 15, 55), "head and neck", suv)
        for chain, chance in ((side, 0.7), (1 - side, 0.25)):
            if rng.random() < chance:
                yield from self._nodal_chain(self.body.head.nodes[chain])

    def _cervix(self) -> Iterator[Deposit]:
        rng, size = self.rng, log_uniform(self.rng, 22, 90)
        centre = self.body.bladder_neck + rng.normal((20, 26 + size / 4, 0), (12, 6, 6))
        lesion = self._lesion(centre, size, "uterus")
        gap_mm = max(rng.uniform(-2, 8), 0)
        yield replace(lesion, gap_mm=gap_mm, apart_from=among(Tissue.BLADDER))

    def _prostate(self) -> Iterator[Deposit]:
        for _ in range(self.rng.integers(1, 3)):
            centre = self.body.bladder_neck + self.rng.normal((-20, 9, 0), (6, 7, 10))
            yield self._lesion(centre, log_uniform(self.rng, 9, 45), "prostate")

    def _abdominal_mass(self) -> Iterator[Deposit]:
        """Half of these lie in the pelvis, and some are as smooth and even as a bladder."""
        rng = self.rng
        centre = self.body.point_in(rng, Tissue.VISCERAL_FAT, Tissue.SMALL_BOWEL, Tissue.PANCREAS)
        if rng.random() < 0.5:
            centre = self.body.bladder_neck + rng.uniform((25, -30, -60), (130, 70, 60))
        size = log_uniform(rng, 30, 150)
        mass = self._lesion(centre, size)
        if rng.random() < 0.3:
            smooth = [ellipsoid(centre, size / 2 * rng.uniform(0.8, 1.2, 3))]
            mass = replace(mass, solids=smooth, parts=(), unevenness=0.03)
        yield replace(mass, gap_mm=rng.uniform(0, 10), apart_from=among(Tissue.BLADDER))

    def _limb_mass(self) -> Iterator[Deposit]:
        rng = self.rng
        limb = (self.body.legs if rng.random() < 0.75 else self.body.arms)[rng.integers(2)]
        centre = along(limb, 0.6 * rng.random() ** 2) + rng.normal(0, 18, 3)
        if rng.random() < 0.25:
            centre = self.body.point_in(rng, Tissue.HIP_MUSCLE, Tissue.SHOULDER_MUSCLE)
        mass = self._lesion(centre, log_uniform(rng, 30, 180), "soft tissue")
        yield replace(mass, unevenness=rng.uniform(0.15, 0.45))

    def _breast(self) -> Iterator[Deposit]:
        yield from self._scattered(2, 55, Tissue.BREAST)
