"""petvol and its dependencies leave nothing in the home folder but font caches."""

import os
import subprocess
import sys
from importlib.resources import files

import pytest

CLICK = "57.2,0,0"
ON_DASK = """
import sys, distributed, petvol
if __name__ == "__main__":
    with distributed.LocalCluster(n_workers=1, dashboard_address=None, host="127.0.0.1") as cluster:
        petvol.batch("cohort.csv", "out", runner=petvol.Runner(scheduler=cluster.scheduler_address))
"""
USES = {
    "library": ["-c", f"import petvol as p, sys; p.delineate(p.read(sys.argv[1]), at=({CLICK}))"],
    "command": ["-m", "petvol", "segment", "--at", CLICK, "--out", "out"],
    "workers": ["-m", "petvol", "batch", "cohort.csv", "--jobs", "1", "--out", "out"],
    "dask": ["on_dask.py"],
}


@pytest.mark.parametrize("use", USES)
def test_nothing_is_left_in_a_new_home_folder(use, series, tmp_path):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "cohort.csv").write_text(f"id,scan,x,y,z\n1,{series},{CLICK}")
    (tmp_path / "on_dask.py").write_text(ON_DASK)
    # A bare environment, so that no inherited setting is what turns telemetry off.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    words = [*USES[use], *[series] * (use in ("library", "command"))]
    subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=kept | {"HOME": str(home)}, check=True
    )
    left = [file for file in home.rglob("*") if file.is_file()]
    assert [file for file in left if "font" not in str(file.relative_to(home))] == []


def test_a_runtime_that_was_imported_first_is_told_to_stop(monkeypatch):
    import onnxruntime

    from petvol.models.runtime import open_session

    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("off"))
    open_session(files("petvol.models").joinpath("localiser.onnx").read_bytes())
    assert calls == ["off"]
