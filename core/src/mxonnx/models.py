"""Opens and examines MXNet models, for tools such as `inspect` and `verify`."""

from mxonnx._checkpoints.opening import Checkpoint, open_checkpoint
from mxonnx._survey import LayerInfo, Survey, TensorInfo, survey

__all__ = ["Checkpoint", "LayerInfo", "Survey", "TensorInfo", "open_checkpoint", "survey"]
