"""Trains the network behind `fraction`, on simulated scans alone: `python -m training`."""

import petvol  # noqa: F401 (before ONNX Runtime, whose telemetry it turns off)
