"""Loads ONNX models. This is the only module that imports ONNX Runtime."""

from functools import cache
from importlib.resources import files
from threading import Lock
from typing import Any

# Models are simplified when they are exported, so these passes would only make loading slower.
_DONE_ON_EXPORT = ("CommonSubexpressionElimination", "ConstantSharing", "TransposeOptimizer")
_LOADING = Lock()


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
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=_DONE_ON_EXPORT
    )


def shipped_session(name: str, *, reuse_memory: bool = True, keep_memory: bool = True) -> Any:
    """The session of this package's `name`.onnx. It is loaded once, and threads may share it."""
    with _LOADING:
        return _load(name, reuse_memory, keep_memory)


def shipped_model(name: str) -> bytes:
    """The contents of this package's `name`.onnx."""
    return files(__package__).joinpath(f"{name}.onnx").read_bytes()


@cache
def _load(name: str, reuse_memory: bool, keep_memory: bool) -> Any:
    return open_session(shipped_model(name), reuse_memory=reuse_memory, keep_memory=keep_memory)
