"""Trains the networks in `petvol.models`, with a package for each."""

import petvol  # noqa: F401 (before ONNX Runtime, whose telemetry it turns off)
