"""Arithmetic on two arrays, or on an array and a number."""

from collections.abc import Callable

from mxonnx.plugin import Builder, Value, converter
from mxonnx_numpy.promotion import as_float, promoting
from mxonnx_opset12.arithmetic import hypot, modulo, power, subtract
from mxonnx_opset12.elementwise import with_scalar


def add(b: Builder, lhs: Value, rhs: Value) -> Value:
    return lhs | rhs if lhs.dtype == bool else lhs + rhs


def multiply(b: Builder, lhs: Value, rhs: Value) -> Value:
    return lhs & rhs if lhs.dtype == bool else lhs * rhs


def _true_divide(b: Builder, lhs: Value, rhs: Value) -> Value:
    return as_float(b, lhs) / as_float(b, rhs)


def _true_divide_scalar(*, reverse: bool = False) -> Callable[..., Value]:
    def convert(b: Builder, data: Value, *, scalar: float = 1.0) -> Value:
        return with_scalar(_true_divide, reverse=reverse)(b, as_float(b, data), scalar=scalar)

    return convert


CONVERTERS = [
    *(
        each
        for name, kernel in {
            "add": add,
            "subtract": subtract,
            "multiply": multiply,
            "mod": modulo,
            "power": power,
        }.items()
        for each in (
            converter(f"_npi_{name}")(promoting(kernel)),
            converter(f"_npi_{name}_scalar")(with_scalar(kernel)),
        )
    ),
    converter("_npi_rsubtract_scalar")(with_scalar(subtract, reverse=True)),
    converter("_npi_rmod_scalar")(with_scalar(modulo, reverse=True)),
    converter("_npi_rpower_scalar")(with_scalar(power, reverse=True)),
    converter("_npi_hypot")(promoting(hypot)),
    converter("_npi_true_divide")(promoting(_true_divide)),
    converter("_npi_true_divide_scalar", ignores=["is_int"])(_true_divide_scalar()),
    converter("_npi_rtrue_divide_scalar", ignores=["is_int"])(_true_divide_scalar(reverse=True)),
]
