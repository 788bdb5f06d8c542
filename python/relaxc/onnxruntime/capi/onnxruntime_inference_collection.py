"""The classes that ONNX Runtime writes in Python."""

from .. import InferenceSession, IOBinding, OrtDevice, OrtValue, copy_tensors

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "copy_tensors"]
