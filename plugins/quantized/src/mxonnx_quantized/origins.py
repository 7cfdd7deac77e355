"""What integers were rounded from, so that the converter that reads them can start from there."""

from weakref import WeakKeyDictionary, ref

from mxonnx.plugin import Value

# Weak on both sides: any value keeps its whole conversion alive, and the conversion keeps it.
_ORIGINS: WeakKeyDictionary[Value, tuple[ref[Value], ref[Value]]] = WeakKeyDictionary()


def remember(integers: Value, real: Value, scale: Value) -> Value:
    """Note that `integers` is `real / scale`, and return it."""
    _ORIGINS[integers] = ref(real), ref(scale)
    return integers


def recall(integers: Value) -> tuple[Value, Value] | None:
    """The real values and the scale, if they were noted."""
    real, scale = (part() for part in _ORIGINS[integers]) if integers in _ORIGINS else (None, None)
    return None if real is None or scale is None else (real, scale)
