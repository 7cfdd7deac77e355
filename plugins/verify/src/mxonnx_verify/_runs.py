"""Runs both runtimes on the same inputs, at sizes that the model accepts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxonnx import MxonnxError
from mxonnx.formats import Entry
from mxonnx_verify._compare import Array, Tolerance, compare, failure
from mxonnx_verify._detections import ranked, unswap
from mxonnx_verify._domains import Domains
from mxonnx_verify._feeds import Feed, generated, repeated
from mxonnx_verify._onnx_file import OnnxFile
from mxonnx_verify._pairing import Pairing
from mxonnx_verify._process import Mxnet, MxnetError
from mxonnx_verify._reference import reference_graph
from mxonnx_verify._runtime import OnnxRunError
from mxonnx_verify._sizes import Choice, Shapes, Sizes


@dataclass(frozen=True)
class Run:
    choice: Choice
    feeds: dict[str, Feed]
    expected: list[Array]
    outputs: list[dict[str, Any]]

    @property
    def matches(self) -> bool:
        return all(output["verdict"] == "match" for output in self.outputs)


class Runner:
    def __init__(
        self,
        pairing: Pairing,
        file: OnnxFile,
        mxnet: Mxnet,
        sizes: Sizes,
        data: Mapping[str, Array],
        tolerance: Tolerance,
    ) -> None:
        self._pairing, self._file, self._mxnet = pairing, file, mxnet
        self._sizes, self._data, self._tolerance = sizes, data, tolerance
        self._found = found = pairing.survey
        self._unknown = mxnet.unknown(sorted({found.nodes[x.index].op for x in found.layers}))
        self._positive = False
        mxnet.set_weights(found.weights)

    def first(self) -> Run:
        choices = list(
            self._sizes.first([] if self._sizes.are_given else self._pairing.size_hints())
        )
        try:
            run = self._first_accepted(choices, seed=0, is_guess=not self._sizes.are_given)
        except MxnetError as error:
            if "custom operator" in str(error).lower():
                remedy = "Pass `mxonnx verify` the file that registers it: --custom-ops FILE.py."
            else:
                remedy = "Pass the sizes that it was made for with -i, or real inputs with --data."
            raise MxonnxError(
                f"nothing was compared: MXNet cannot run the model on "
                f"{self._sizes.shapes(choices[0])}{' or on other sizes' if choices[1:] else ''}: "
                f"{error}\n{remedy}"
            ) from error
        if run.matches and not all(np.isfinite(array).all() for array in run.expected):
            self._positive = True  # for a logarithm or a root of the input
            retried = self._first_accepted([run.choice], seed=0, is_guess=False)
            self._positive = all(np.isfinite(array).all() for array in retried.expected)
            return retried if self._positive else run
        return run

    def second(self, first: Run) -> Run | None:
        try:
            return self._first_accepted(self._sizes.second(first.choice), seed=1, is_guess=True)
        except MxnetError:
            return None

    def probe(self, run: Run) -> list[Array] | None:
        """What MXNet computes from other inputs of the same size."""
        try:
            feeds = self._feeds(self._sizes.shapes(run.choice), seed=2, data={})
            return self._in_mxnet(self._found.heads, feeds)
        except MxnetError:
            return None

    def layers(self, run: Run) -> list[tuple[str, Entry, dict[str, Any]]]:
        entries = self._pairing.layers()
        if not entries:
            return []
        actual = self._file.run_inner(list(entries), _arrays(run.feeds))
        expected = self._in_mxnet(list(entries.values()), run.feeds)
        results = self._compare(list(entries.values()), expected, actual)
        return list(zip(entries, entries.values(), results, strict=True))

    def _first_accepted(self, choices: Iterable[Choice], seed: int, is_guess: bool) -> Run:
        refusals = []
        for choice in choices:
            shapes = self._sizes.shapes(choice)
            feeds = self._feeds(shapes, seed, self._data)
            try:
                expected = self._in_mxnet(self._found.heads, feeds)
            except MxnetError as error:
                refusals.append(error)
                continue
            try:
                actual = self._file.run(_arrays(feeds))
            except OnnxRunError as error:
                self._file.check_runs()
                results = [failure(array, self._tolerance, str(error)) for array in expected]
            else:
                results = self._compare(self._found.heads, expected, actual)
            named = zip(self._file.outputs, results, strict=True)
            run = Run(choice, feeds, expected, [{"name": n, **result} for n, result in named])
            # MXNet lets a Reshape to the wrong element count pass, so a bad guess can run.
            is_suspect = is_guess and not run.matches and not self._found.problems
            problems = self._pairing.at(shapes).problems if is_suspect else []
            if misfits := [p for p in problems if "reshape" in p.operator.lower()]:
                refusals.append(MxnetError(f"{misfits[0].node}: {misfits[0].cause}"))
                continue
            return run
        raise refusals[0] if refusals else MxnetError("there is no other size")

    def _feeds(self, shapes: Shapes, seed: int, data: Mapping[str, Array]) -> dict[str, Feed]:
        rng = np.random.default_rng(seed)
        found = self._found
        domains = Domains(found, lambda: self._pairing.at(shapes) if self._sizes.free else found)
        return {
            name: repeated(data[name], shapes[name])
            if name in data
            else generated(
                shapes[name], dtype, domains.of(self._pairing.inputs[name]), rng, self._positive
            )
            for name, (dtype, _) in self._file.inputs.items()
        }

    def _in_mxnet(self, heads: Sequence[Entry], feeds: Mapping[str, Feed]) -> list[Array]:
        graph = reference_graph(self._pairing.checkpoint.graph, self._found, heads, self._unknown)
        inputs = {self._pairing.inputs[name]: feed.array for name, feed in feeds.items()}
        return self._mxnet.run(graph, inputs)

    def _compare(
        self, entries: Sequence[Entry], expected: Sequence[Array], actual: list[Array]
    ) -> list[dict[str, Any]]:
        moved = unswap(expected, actual, ranked(self._found, entries), self._tolerance)
        results = [compare(a, b, self._tolerance) for a, b in zip(expected, actual, strict=True)]
        for result in (results[i] for i in moved):
            details = [result["detail"], "rows with near-equal scores are in another order"]
            result["detail"] = "; ".join(filter(None, details))
        return results


def _arrays(feeds: Mapping[str, Feed]) -> dict[str, Array]:
    return {name: feed.array for name, feed in feeds.items()}
