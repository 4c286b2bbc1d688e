import csv
import json
from dataclasses import replace

import pytest

import petvol
from petvol import PetvolError
from petvol.cli import main
from petvol.evaluation.grading import region_of
from petvol.evaluation.threshold_fit import PERCENTS, fit_parameters
from petvol.parallel import Runner
from petvol.studies import ScanFile, calibrate, read_scans, simulated_spheres


@pytest.fixture(scope="module")
def sources():
    return simulated_spheres(scanners=["discovery-ls", "gemini"], minutes=[5], voxels=["large"])


@pytest.fixture(scope="module")
def study(sources):
    return calibrate(sources, runner=Runner(jobs=0))


@pytest.mark.parametrize(("a", "b", "tied"), [(36, 72, False), (40, 60, True)])
def test_the_fit_recovers_a_known_curve(a, b, tied):
    sbrs = [2, 3, 6, 9]
    curves = [(PERCENTS - a - b / sbr) ** 2 for sbr in sbrs]
    assert fit_parameters(sbrs, curves, tied) == pytest.approx((a, b), abs=1.5)


def test_errors_on_the_crops_are_those_of_tsbr_on_the_whole_image(study, sources):
    (case,) = sources[0].load(need_truth=True)
    fit = study.fits["discovery-ls"]
    for subject, sample in zip(case.subjects[:5], fit.samples, strict=False):
        within = region_of(subject.truth)
        lesion = petvol.delineate(case.image, None, "tsbr", within=within, tsbr=(fit.a, fit.b))
        error = petvol.compare(lesion.mask, subject.truth.mask).ce_percent
        assert (error, lesion.details["sbr"]) == (sample.crop.error((fit.a, fit.b)), sample.sbr)


def test_reconstructions_that_differ_in_resolution_share_none(study):
    fit = study.fits["gemini"]
    assert 6 < fit.profile.resolution_mm < 9
    sharp = replace(fit.samples[0].profile, reconstructions=("PSF",), resolution_mm=4)
    mixed = (*fit.samples[:5], *(replace(each, profile=sharp) for each in fit.samples[5:]))
    assert replace(fit, samples=mixed).profile.resolution_mm is None


def test_held_out_spheres_have_no_part_in_their_fit(study):
    fit = study.fits["gemini"]
    assert (len(fit.samples), fit.tied) == (10, False)
    for sample, error in zip(fit.samples[:5], fit.held_out, strict=False):
        others = [each for each in fit.samples if each.diameter_mm != sample.diameter_mm]
        pair = fit_parameters([s.sbr for s in others], [s.curve for s in others], tied=False)
        assert error == sample.crop.error(pair)


def test_a_fit_beats_the_default_on_its_own_scanner(study):
    assert list(study.crossed) == ["discovery-ls", "gemini", "petvol's default"]
    assert all(list(errors) == ["discovery-ls", "gemini"] for errors in study.crossed.values())
    for name in study.fits:
        assert study.crossed[name][name].mean < study.crossed["petvol's default"][name].mean


def test_segment_uses_the_saved_calibration(nema_file, nema_scan, tmp_path, capsys):
    (tmp_path / "t.csv").write_text(f"scan,scanner\n{nema_file},../Our PET/CT\n")
    command = ["study", "calibrate", str(tmp_path / "t.csv"), "--jobs", "0", "--json"]
    assert main([*command, "--out", str(tmp_path / "fit")]) == 0
    (fit,) = json.loads(capsys.readouterr().out)
    assert fit["file"] == "tsbr-our-pet-ct.json"
    assert (fit["tied"], fit["a"] + fit["b"]) == (True, 100)

    truth = nema_scan.truths[1]
    at = ",".join(map(str, truth.click))
    options = ["--method", "tsbr", "--tsbr", str(tmp_path / "fit" / fit["file"]), "--at", at]
    assert main(["segment", str(nema_file), *options, "--out", str(tmp_path / "out")]) == 0
    details = json.loads((tmp_path / "out/result.json").read_text())["lesions"][0]["details"]
    assert (details["a"], details["b"]) == (fit["a"], fit["b"])
    with (tmp_path / "out/lesions.csv").open() as file:
        assert float(next(csv.DictReader(file))["volume_ml"]) == pytest.approx(11.5, rel=0.2)


def test_a_calibration_keeps_the_scanner_of_its_headers(nema_scan, tmp_path, here):
    petvol.io.write_pet_series(nema_scan.image, tmp_path / "scan")
    calibrate([ScanFile("1", tmp_path / "scan", "Room 2")], runner=here).write(tmp_path / "fit")
    saved = json.loads((tmp_path / "fit/tsbr-room-2.json").read_text())
    assert saved["models"] == [petvol.read(tmp_path / "scan").source.scanner]


def test_scanners_of_like_names_keep_their_own_files(nema_file, here):
    scans = [ScanFile(name, nema_file, scanner=name) for name in ("PET 1", "PET-1")]
    assert len(set(calibrate(scans, runner=here).files.values())) == 2


def test_too_few_spheres_are_refused(cube_table, here):
    with pytest.raises(PetvolError, match="2 sizes"):
        calibrate(read_scans(cube_table), runner=here)
