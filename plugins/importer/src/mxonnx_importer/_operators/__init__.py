"""ONNX's operators in MXNet, one module per family."""
