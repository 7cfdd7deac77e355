"""Chooses sizes for the dims that the ONNX model leaves free."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from mxonnx import MxonnxError
from mxonnx_verify._onnx_file import Dims, OnnxInput

Shapes = dict[str, tuple[int, ...]]
Choice = dict[str, int]

_IMAGE_SIDES = (128, 224, 256, 112, 227, 299, 300, 416, 512, 96, 64, 32, 28)
_LENGTHS = (16, 32, 64, 128, 8, 10, 100, 256, 384, 512, 4, 2, 1)


class Sizes:
    """A `Choice` gives each free dim a size, by the dim's name."""

    def __init__(self, inputs: Mapping[str, OnnxInput], given: Mapping[str, Dims]) -> None:
        self._dims: dict[str, tuple[int | str, ...]] = {}
        self._given: Choice = {}
        for name, (_, declared) in inputs.items():
            if declared is None and name not in given:
                raise MxonnxError(f"the ONNX input {name!r} has no shape. Pass -i {name}:DIMS.")
            dims = (None,) * len(given[name]) if declared is None else declared
            self._dims[name] = tuple(dim or f"{name}[{axis}]" for axis, dim in enumerate(dims))
            if name in given:
                self._take(name, given[name])
        places = [(d, axis, len(s)) for s in self._dims.values() for axis, d in enumerate(s)]
        self.free = list(dict.fromkeys(dim for dim, _, _ in places if isinstance(dim, str)))
        self._batches = {dim for dim, axis, _ in places if axis == 0}
        self._sides = {dim for dim, axis, rank in places if axis > 0 and rank >= 4}
        images = [dims for dims in self._dims.values() if len(dims) >= 4]
        self._channel_layouts = [
            {dims[1] for dims in images if dims[-1] not in (1, 3)},
            {dims[-1] for dims in images if isinstance(dims[1], str)},
        ]

    @property
    def are_given(self) -> bool:
        return len(self._given) == len(self.free)

    def shapes(self, choice: Choice) -> Shapes:
        return {
            name: tuple(choice[dim] if isinstance(dim, str) else dim for dim in dims)
            for name, dims in self._dims.items()
        }

    def first(self, notices: Sequence[str]) -> Iterator[Choice]:
        """Likely sizes, starting with any that the weights are known to fit."""
        fitting = re.findall(r"fit only some sizes, such as .*?(?:from|=) ([0-9]+)", str(notices))
        guesses = [(int(size), int(size)) for size in fitting]
        guesses += zip(_IMAGE_SIDES, _LENGTHS, strict=True)
        seen = []
        for batch in 1, 2, 32:
            for (side, length), channels in itertools.product(guesses, self._channel_layouts):
                choice = {dim: side if dim in self._sides else length for dim in self.free}
                choice |= {dim: 3 for dim in self.free if dim in channels}
                choice |= {dim: batch for dim in self.free if dim in self._batches}
                choice |= self._given
                if choice not in seen:
                    seen.append(choice)
                    yield choice

    def second(self, first: Choice) -> Iterator[Choice]:
        """Larger sizes: first for all dims, then for fewer. Odd steps show errors of rounding."""
        batches = [dim for dim in self.free if dim in self._batches]
        others = [dim for dim in self.free if dim not in self._batches]
        sides = [dim for dim in others if first[dim] != 3]  # 3 is likely the channels
        groups = [self.free, batches + sides, others, batches, *([dim] for dim in self.free)]
        seen = [first]
        for group in groups:
            odd = {dim: 13 + 8 * i if dim in self._sides else 3 + i for i, dim in enumerate(others)}
            round_ = {dim: 32 * (i + 1) for i, dim in enumerate(others)}
            for steps in odd, round_, {dim: first[dim] for dim in others}:
                choice = first | {dim: first[dim] + steps.get(dim, 1) for dim in group}
                if choice not in seen:
                    seen.append(choice)
                    yield choice

    def _take(self, name: str, shape: Dims) -> None:
        dims = self._dims[name]
        fits = len(dims) == len(shape)
        for dim, size in zip(dims, shape, strict=False):
            if isinstance(size, int):
                wanted = self._given.setdefault(dim, size) if isinstance(dim, str) else dim
                fits = fits and wanted == size > 0
        if not fits:
            raise MxonnxError(
                f"the shape {tuple(shape)} does not fit the ONNX input {name!r}, which is {dims}. "
                "Sizes are 1 or more, and dims of one name have one size."
            )
