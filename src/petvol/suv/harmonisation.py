"""Applying a scanner profile, or a stated resolution, to an image."""

import math
from collections.abc import Iterable
from dataclasses import replace

from petvol.core import Image, PetvolError, Source
from petvol.core.errors import advice
from petvol.core.profile import Harmonisation, ScannerProfile
from petvol.core.separable import FWHM_PER_SIGMA

_HARMONISED, _CALIBRATED, _RESOLUTION = "Harmonised", "TSBR calibration", "Resolution"


def apply_profile(image: Image, profile: ScannerProfile, *, force: bool = False) -> Image:
    """Harmonise an image with a scanner profile, as the read option `scanner` does.

    Parameters
    ----------
    image
        As reconstructed, or already through this profile's filter.
    profile
        From `read_profile`.
    force
        Apply it even if the image is of another model, reconstruction or voxel size.

    Returns
    -------
    Image
        On the same grid. `source.profile` is set, and `source.harmonisation` too if the profile
        has a standard. `source.resolution_mm` is the profile's, unless the image has its own,
        which the filter then widens.

    Raises
    ------
    PetvolError
        If the profile is another scanner's, or the image has been through another filter.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, io
    >>> from petvol.core.profile import ScannerProfile
    >>> image = Image(np.ones((9, 9, 9)), Grid.axial((9, 9, 9), (2, 2, 2)))
    >>> profile = ScannerProfile(standard="earl1", fwhm_mm=5)
    >>> print(io.apply_profile(image, profile).source.harmonisation)
    to EARL standard 1, by a Gaussian filter of 5 mm FWHM
    """
    source, array = image.source, image.array
    earlier = source.harmonisation
    if applied_fwhm_mm(image) not in (0, profile.fwhm_mm):
        raise PetvolError(
            f"The scan is already harmonised {earlier}, and the profile's filter is "
            f"{profile.fwhm_mm:g} mm.",
            advice("Give the scan as it was reconstructed, or leave $scanner out."),
        )
    differences = _differences(image, profile)
    if differences and not force:
        raise PetvolError(
            *differences,
            advice(
                "Give a profile made for this scan, or use this one anyway with $force_scanner."
            ),
        )
    notes = [f"{difference} It was applied anyway, as requested." for difference in differences]
    if applied_fwhm_mm(image) != profile.fwhm_mm:
        from scipy import ndimage

        # It sums in double precision, so the voxels and their hash do not depend on the BLAS.
        sigmas = profile.fwhm_mm / FWHM_PER_SIGMA / image.grid.spacing_mm
        array = ndimage.gaussian_filter(array, sigmas)
        if own_mm := source.resolution_mm:
            origin = f"from {own_mm:g} mm before the harmonising filter"
            source = _with_resolution(source, math.hypot(own_mm, profile.fwhm_mm), origin)
    if not earlier:
        notes += _unverified(source, profile)
    source = replace(source, profile=profile, assumptions=(*source.assumptions, *notes))
    if by := profile.harmonisation:
        forced = bool(differences or (earlier and earlier.forced))
        source = with_harmonisation(replace(by, forced=forced), source)
    whose = f"the profile of {profile.name}" if profile.name else "the scanner profile"
    if profile.resolution_mm and not source.resolution_mm:
        source = _with_resolution(source, profile.resolution_mm, f"in {whose}")
    if profile.tsbr:
        pair = "a = {:g}, b = {:g}".format(*profile.tsbr)
        source = _with_row(source, _CALIBRATED, f"{pair} in {whose}")
    return replace(image, array=array, source=source)


def with_resolution(image: Image, fwhm_mm: float | None) -> Image:
    """The image with the resolution that the user gave, if any."""
    if fwhm_mm is None:
        return image
    return replace(image, source=_with_resolution(image.source, fwhm_mm, "as given"))


def with_harmonisation(harmonisation: Harmonisation, source: Source) -> Source:
    """The source with its harmonisation set, and listed in its derivation."""
    return _with_row(replace(source, harmonisation=harmonisation), _HARMONISED, str(harmonisation))


def applied_fwhm_mm(image: Image) -> float:
    """The FWHM of the harmonising filter that the image has been through, or 0."""
    return image.source.harmonisation.fwhm_mm if image.source.harmonisation else 0


def profile_of(image: Image) -> ScannerProfile:
    """A profile that describes this image's scanner and filter, with nothing measured on it."""
    source = image.source
    if source.profile and source.profile.standard:
        return replace(source.profile, tsbr=None, resolution_mm=None)
    return ScannerProfile(
        models=tuple(filter(None, [source.scanner])),
        reconstructions=tuple(filter(None, [source.reconstruction])),
        voxels_mm=(_voxel_mm(image),),
        standard=source.harmonisation.standard if source.harmonisation else None,
        fwhm_mm=applied_fwhm_mm(image),
    )


def _with_resolution(source: Source, fwhm_mm: float, origin: str) -> Source:
    row = f"{fwhm_mm:.3g} mm FWHM, {origin}"
    return _with_row(replace(source, resolution_mm=fwhm_mm), _RESOLUTION, row)


def _with_row(source: Source, quantity: str, value: str) -> Source:
    return replace(source, derivation=tuple((dict(source.derivation) | {quantity: value}).items()))


def _voxel_mm(image: Image) -> tuple[float, ...]:
    return tuple(image.grid.spacing_mm[image.grid.patient_order[::-1]].round(2).tolist())


def _differences(image: Image, profile: ScannerProfile) -> list[str]:
    """How the scan differs from the profile. No path is quoted, since failures.csv gets these."""

    def size(voxel_mm: Iterable[float]) -> str:
        return "x".join(f"{mm:g}" for mm in voxel_mm) + " mm"

    model, method, voxel = image.source.scanner, image.source.reconstruction, _voxel_mm(image)
    found = []
    if model and not profile.fits_model(model):
        found.append(("the model", profile.models or [str(profile.scanner)], model))
    if method and not profile.fits_reconstruction(method):
        found.append(("the reconstruction", profile.reconstructions, method))
    if not profile.fits_voxels(voxel):
        found.append(("voxels of", [*map(size, profile.voxels_mm)], size(voxel)))
    return [
        f"The scanner profile is for {what} {' or '.join(own)}, and this scan has {other}."
        for what, own, other in found
    ]


def _unverified(source: Source, profile: ScannerProfile) -> list[str]:
    known = {
        "model": source.scanner and profile.models,
        "reconstruction": source.reconstruction and profile.reconstructions,
    }
    unknown = " and ".join(what for what, stated in known.items() if not stated)
    note = (
        f"The scan or the scanner profile does not state the {unknown}, so they were assumed to "
        "match."
    )
    return [note] * bool(unknown)
