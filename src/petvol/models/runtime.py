"""Loads ONNX models. This is the only module that imports ONNX Runtime."""

import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from threading import Lock
from typing import Any

from petvol.core.errors import PetvolError

MODEL_ADVICE = "Give a file that petvol train wrote."

# Models are simplified when they are exported, so these passes would only make loading slower.
_DONE_ON_EXPORT = ("CommonSubexpressionElimination", "ConstantSharing", "TransposeOptimizer")
_LOADING = Lock()
_MAX_MODEL_BYTES = 500_000_000
# A tensor that is stored in another file has the key "location". In the model's bytes the key
# follows its length, which ends in the byte 8 or, if it is padded, in 0. Text holds neither.
_EXTERNAL_DATA = re.compile(rb"location(?<=[\x00\x08]location)")


def open_session(model: bytes, *, reuse_memory: bool = True, keep_memory: bool = True) -> Any:
    """An `InferenceSession` on one CPU thread. Without `reuse_memory`, a small model is faster.

    Without `keep_memory`, the working memory is given back after each run.
    """
    import onnxruntime  # slow to import, and most commands run no network

    onnxruntime.disable_telemetry_events()  # in case it was imported before petvol
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = reuse_memory
    options.enable_cpu_mem_arena = options.enable_mem_pattern = keep_memory
    options.log_severity_level = 4  # errors are raised, and need not be printed as well
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=_DONE_ON_EXPORT
    )


def read_model(path: Path) -> bytes:
    """The contents of a user's model. It must hold all its weights, which its hash then covers."""
    if not path.is_file() or not 0 < path.stat().st_size < _MAX_MODEL_BYTES:
        raise PetvolError(f"{path} is not a model.", MODEL_ADVICE, path=path)
    if _EXTERNAL_DATA.search(contents := path.read_bytes()):
        raise PetvolError(
            f"The model {path} takes weights from other files (ONNX external data), which petvol "
            "does not read. Give a model that holds all its weights, as petvol train writes it.",
            path=path,
        )
    return contents


def shipped_session(name: str, *, reuse_memory: bool = True, keep_memory: bool = True) -> Any:
    """The session of this package's `name`.onnx. It is loaded once, and threads may share it."""
    with _LOADING:
        return _load(name, reuse_memory, keep_memory)


def shipped_model(name: str) -> bytes:
    """The contents of this package's `name`.onnx."""
    return files(__package__).joinpath(f"{name}.onnx").read_bytes()


@cache
def shipped_hash(*names: str) -> str:
    """The SHA-256 of this package's models of these names, end to end."""
    return hashlib.sha256(b"".join(map(shipped_model, names))).hexdigest()


@cache
def _load(name: str, reuse_memory: bool, keep_memory: bool) -> Any:
    return open_session(shipped_model(name), reuse_memory=reuse_memory, keep_memory=keep_memory)
