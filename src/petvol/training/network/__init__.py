"""The localiser's network in PyTorch, and its export to ONNX."""
