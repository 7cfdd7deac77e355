"""Builds and writes ONNX graphs. Knows ONNX, and nothing of MXNet's operators."""
