"""The corrected mean on the real phantom. Puts its table in docs/reference/figures.md.

python benchmarks/partial_volume.py
"""

from pages import publish
from timing import DATA

import petvol
from petvol import studies
from petvol.evaluation.scans.ground_truth import find_truths

TRUE_UPTAKE = {"pet_recon_1": 16798.5, "pet_recon_2": 16520.2}
"""The concentration that pynemaiqpet 0.5.4 fits to all the spheres of each reconstruction."""
METHODS = ("fraction", "flab", "fcm", "t42", "t50")


def errors(name):
    """The error in percent, by contour and sphere."""
    scan = studies.ScanFile(name, DATA / "nema-real" / name)
    (fit,) = studies.calibrate([scan], runner=petvol.Runner(jobs=0)).fits.values()
    image, found = petvol.read(scan.scan, scanner=fit.profile), {}
    for truth in find_truths(image).truths[:5]:
        true = petvol.measure(image, truth.mask)
        means = {"True sphere, uncorrected": true.mean, "True sphere": true.pvc_mean}
        for method in METHODS:
            lesion = petvol.delineate(image, truth.click, method)
            means[f"`{method}`"] = petvol.measure(image, lesion).pvc_mean
        for contour, mean in means.items():
            found.setdefault(contour, {})[truth.name] = 100 * (mean / TRUE_UPTAKE[name] - 1)
    return found


if __name__ == "__main__":
    first, second = map(errors, TRUE_UPTAKE)
    rows = [
        {"Contour": contour}
        | {name: f"{error:+z.0f}, {second[contour][name]:+z.0f}" for name, error in own.items()}
        for contour, own in first.items()
    ]
    publish("reference/figures.md", "partial volume", rows)
