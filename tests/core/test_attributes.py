import math
from typing import Annotated, Literal

import numpy as np
import pytest

from mxonnx._plugins.attributes import parser_for
from mxonnx.plugin import DType

INTS = tuple[int, ...]
COUNT = Annotated[int, range(1, 11)]


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        *[(bool, text, True) for text in ("True", "true", "TRUE", "1")],
        *[(bool, text, False) for text in ("False", "false", "0")],
        *[(INTS, text, (3, 3)) for text in ("(3, 3)", "(3,3)", "[3, 3]", "(3L, 3L)", "(3,3,)")],
        *[(INTS, text, (1,)) for text in ("1", "(1)", "(1L,)", " [ 1 ] ")],
        (INTS, "()", ()),
        (INTS, "[]", ()),
        (INTS | None, "None", None),
        (tuple[int | None, ...], "(None, 0, None)", (None, 0, None)),
        (tuple[float, ...], "(1,2,0.5)", (1, 2, 0.5)),
        (tuple[float, ...], "(0.1)", (0.1,)),
        (int, " -5 ", -5),
        (int | None, "2L", 2),
        (float, "-1e+18", -1e18),
        (float, "-inf", -math.inf),
        (float, "\x1d3", 3),
        (COUNT | None, "10", 10),
        (tuple[COUNT, ...], "(1, 10)", (1, 10)),
        (Literal["max", "avg"], "avg", "avg"),
        (DType, "float16", np.float16),
        (DType | None, "None", None),
    ],
)
def test_parses(annotation, text, value):
    assert parser_for(annotation)(text) == value


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        *[(bool, text) for text in ("yes", "2", "None")],
        *[(INTS, text) for text in ("1,2", "(1 2)", "(1.0,)", "", "(1,,2)", "(1, 2]", "(,)")],
        *[(int, text) for text in ("5.0", "1_0", "9" * 30, "__import__('os')")],
        (tuple[int, int], "(1,)"),
        (float, "1,5"),
        (float, "\u0131nf"),
        *[(COUNT, text) for text in ("0", "11", "x")],
        (tuple[COUNT, ...] | None, "(1, 1000000000)"),
        pytest.param(INTS, str((1,) * 5000), id="long"),
        (Literal["max"], "Max"),
        (DType, "object"),
        (DType, "(2,)f4"),
    ],
)
def test_rejects(annotation, text):
    with pytest.raises(ValueError, match="expected"):
        parser_for(annotation)(text)
