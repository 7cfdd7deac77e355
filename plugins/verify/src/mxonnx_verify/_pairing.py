"""Works out which MXNet inputs, layers and outputs an ONNX file's stand for."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from mxonnx import MxonnxError
from mxonnx.formats import Entry
from mxonnx.models import Checkpoint, Survey, survey
from mxonnx_verify._onnx_file import Dims, OnnxFile

_MOST_READINGS = 32


class Pairing:
    """`inputs` maps ONNX names to MXNet's. `survey.heads` are in the order of the ONNX outputs."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        file: OnnxFile,
        outputs: Sequence[str] | None,
        plugins: Sequence[object],
    ) -> None:
        self.checkpoint, self._file, self._plugins = checkpoint, file, plugins
        self.notes: list[str] = []
        self._opset = file.opset if file.is_ours else None
        self._outputs = outputs
        self._dims = {name: given.dims for name, given in file.inputs.items()}
        self._by_size: dict[str, Survey] = {}
        self.inputs = self._pair_inputs()
        self.survey = self._survey(self._dims, outputs)
        if outputs is None and [output.name for output in self.survey.outputs] != file.outputs:
            self._find_outputs()
        self._check()

    def at(self, shapes: Mapping[str, Dims]) -> Survey:
        """The survey with every size known."""
        if repr(shapes) not in self._by_size:
            self._by_size[repr(shapes)] = self._survey(shapes, self._outputs)
        return self._by_size[repr(shapes)]

    def size_hints(self) -> list[str]:
        """Only a survey that is given no shapes says which sizes fit the weights."""
        return self._survey({}, self._outputs).notices

    def layers(self) -> dict[str, Entry]:
        """The ONNX values that hold a layer's output, in MXNet's order."""
        nodes = self.survey.nodes
        found: dict[str, Entry] = {}
        uses = Counter(node.name for node in nodes)
        ends = dict(zip(self.survey.heads, self._file.outputs, strict=True))
        is_named = self._file.is_ours and not self.survey.problems
        for layer in self.survey.layers:
            own = nodes[layer.index].name
            for position in range(max(len(layer.outputs), 1)):
                entry = Entry(layer.index, position)
                names = [ends.get(entry)]
                if is_named:
                    names += [output.name for output in layer.outputs[position : position + 1]]
                elif position == 0 and uses[own] == 1:
                    names += [own, f"{own}_output"]
                if name := next((name for name in names if name in self._file.values), None):
                    found.setdefault(name, entry)
        return found

    def _survey(self, shapes: Mapping[str, Dims | None], outputs: Sequence[str] | None) -> Survey:
        return survey(
            self.checkpoint.graph,
            self.checkpoint.params or {},
            shapes={self.inputs[name]: dims for name, dims in shapes.items() if dims},
            dtypes={self.inputs[name]: given.dtype for name, given in self._file.inputs.items()},
            opset=self._opset,
            outputs=outputs,
            plugins=self._plugins,
        )

    def _pair_inputs(self) -> dict[str, str]:
        graph, theirs = self.checkpoint.graph, list(self._file.inputs)
        if {node.name for node in graph.nodes if node.is_variable}.issuperset(theirs):
            return {name: name for name in theirs}
        plain = survey(graph, self.checkpoint.params, outputs=self._outputs, plugins=self._plugins)
        ours = [str(given.name) for given in plain.inputs]
        if len(ours) != len(theirs):
            raise self._unrelated("inputs", ours, theirs)
        rest = (name for name in ours if name not in theirs)
        pairs = {name: name if name in ours else next(rest) for name in theirs}
        self.notes.append(f"inputs are paired by position: {_pairs(list(pairs.values()), theirs)}")
        return pairs

    def _find_outputs(self) -> None:
        """By name where the ONNX outputs are called after layers, and otherwise by position."""
        theirs = self._file.outputs
        choices = [self._layers_called(name) for name in theirs]
        if 0 < math.prod(map(len, choices)) <= _MOST_READINGS:
            readings = [(self._survey(self._dims, r), r) for r in itertools.product(*choices)]
            readings = [reading for reading in readings if len(reading[0].heads) == len(theirs)]
            if readings:
                own = self.survey.heads
                self.survey, self._outputs = max(readings, key=lambda r: self._likeness(r[0]))
                if self.survey.heads != own:
                    self.notes.append(
                        f"the ONNX outputs are the layers {', '.join(self._outputs)}, "
                        "not the symbol's own outputs"
                    )
                return
        if len(self.survey.heads) == len(theirs):
            ours = [str(output.name) for output in self.survey.outputs]
            self.notes.append(f"outputs are paired by position: {_pairs(ours, theirs)}")

    def _layers_called(self, name: str) -> list[str]:
        """The values of --outputs that can give an output this name."""
        uses = Counter(node.name for node in self.checkpoint.graph.nodes)
        for stem in name, name.removesuffix("_output"), re.sub(r"_[0-9]+$", "", name):
            spellings = [(stem, f"{stem}_output0")] + [
                (stem[:cut], f"{stem[:cut]}_output{stem[cut:]}")
                for cut in range(len(stem) - 1, 0, -1)
                if re.fullmatch(r"[0-9]{1,4}", stem[cut:])
            ]
            for layer, spelling in spellings:
                if uses[layer] and self._has_output(layer, spelling):
                    if layer == stem and self._is_single(layer):
                        spelling = layer
                    if uses[layer] == 1:
                        return [spelling]
                    return [f"{spelling}#{order + 1}" for order in range(uses[layer])]
        return []

    def _output_counts(self, name: str) -> list[int]:
        nodes = self.survey.nodes
        return [len(x.outputs) for x in self.survey.layers if nodes[x.index].name == name]

    def _is_single(self, name: str) -> bool:
        return all(count <= 1 for count in self._output_counts(name))

    def _has_output(self, name: str, spelling: str) -> bool:
        """`fc1` is not the second output of a layer `fc` that has only one."""
        position = int(spelling.rpartition("_output")[2])
        return position == 0 or position < max(self._output_counts(name), default=0)

    def _likeness(self, reading: Survey) -> int:
        """Among layers of one name, the right one has just the file's values before it."""
        names = [output.name for layer in reading.layers for output in layer.outputs if output.name]
        return sum(1 if name in self._file.values else -1 for name in names)

    def _check(self) -> None:
        found = self.survey
        variables = {node.name for node in found.nodes if node.is_variable}
        fed = {*self.inputs.values(), *found.weights}
        for problem in found.problems:
            if problem.node in variables - fed:
                raise MxonnxError(
                    f"MXNet needs {problem.node!r}, which is neither in the params nor an input "
                    f"of {self._file.path}. Pass the PARAMS that were exported, and --outputs if "
                    "the model was cut."
                )
        ours = [str(given.name) for given in found.inputs]
        if not fed.issuperset(ours):
            raise self._unrelated("inputs", ours, list(self._file.inputs))
        if len(found.heads) != len(self._file.outputs):
            ours = [str(output.name) for output in found.outputs]
            raise self._unrelated("outputs", ours, self._file.outputs)

    def _unrelated(self, what: str, ours: Sequence[str], theirs: Sequence[str]) -> MxonnxError:
        return MxonnxError(
            f"the MXNet model's {what} are {list(ours)}, but those of {self._file.path} are "
            f"{list(theirs)}. Check that it is the same model, and name with --outputs the "
            "layers that the ONNX outputs stand for."
        )


def _pairs(ours: Sequence[str], theirs: Sequence[str]) -> str:
    return ", ".join(f"{a!r} with {b!r}" for a, b in zip(ours, theirs, strict=True))
