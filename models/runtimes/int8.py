"""CPUs: int8 encoders in OpenVINO, one single-threaded stream a core. No torch."""

import queue
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.folder.files import read_config
from models.runtimes.compiled import GRAPH, TOKENIZER, compiled_parts
from models.runtimes.lookups import with_lean_lookups
from models.runtimes.pointwise import as_convolutions, products_are_slow
from models.runtimes.quiet_openvino import openvino
from models.text.inputs import Inputs
from models.text.unigram import reader_from

_TOKENS_A_CALL = 256  # enough to keep the multipliers busy
_TOKEN_STEP = 8
_IMAGES_A_CALL = 8


def usable_cores() -> int:
    """What OpenVINO sees of the machine, which respects affinity and container limits."""
    return int(openvino.Core().get_property("CPU", "RANGE_FOR_STREAMS")[1])


class Graph:
    """A compiled graph that any thread may call."""

    def __init__(self, source: Any, streams: int, threads: int) -> None:
        options = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the pipeline's other threads need to move between cores
            "INFERENCE_PRECISION_HINT": "f32",
        }
        compiled = openvino.Core().compile_model(source, "CPU", options)
        self._idle: queue.LifoQueue = queue.LifoQueue()
        for _ in range(streams):
            self._idle.put(compiled.create_infer_request())

    def __call__(self, *arrays: np.ndarray) -> NDArray[np.float32]:
        request = self._idle.get()
        try:
            return request.infer(arrays, share_inputs=True)[0]
        finally:
            self._idle.put(request)


class Int8:
    batch_size = 32
    name = "CPU, OpenVINO int8"

    def __init__(self, folder: Path) -> None:
        config, parts = read_config(folder), compiled_parts(folder)
        self.concurrency = cores = usable_cores()
        self.reader = reader_from(config.text, (parts["text"] / TOKENIZER).read_bytes())
        # Convolutions are at their quickest on a fixed shape.
        self._images_a_call = 1 if products_are_slow() else _IMAGES_A_CALL
        self._graphs = {
            name: Graph(for_this_processor(name, openvino.Core().read_model(part / GRAPH)), cores, cores)
            for name, part in parts.items()
        }
        self._no_image = np.zeros((1, 1, 1), np.float32)
        if config.image:
            blank = np.zeros((1, config.image.size, config.image.size, 3), np.uint8)
            self._no_image = np.zeros_like(self._graphs["image"](blank))

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        tokens = self._encode_texts(inputs)
        parts = (
            inputs.pixels[at : at + self._images_a_call]
            for at in range(0, len(inputs.pixels), self._images_a_call)
        )
        regions = np.concatenate([self._no_image, *(self._graphs["image"](np.stack(part)) for part in parts)])
        return self._graphs["judge"](*inputs.by_pair(tokens, regions))

    def _encode_texts(self, inputs: Inputs) -> NDArray[np.float32]:
        # OpenVINO keeps kernels for each shape that it has met, so few shapes means flat memory.
        lengths = inputs.mask.sum(1)
        lengths = np.minimum(lengths + -lengths % _TOKEN_STEP, self.reader.config.max_tokens)
        extra = ((0, 0), (0, lengths.max() - inputs.mask.shape[1]))
        ids, mask = np.pad(inputs.ids, extra), np.pad(inputs.mask, extra)
        groups = [
            (rows, self._graphs["text"](ids[rows, :longest], mask[rows, :longest]))
            for rows, longest in _by_length(lengths)
        ]
        _, length, width = groups[-1][1].shape
        tokens = np.zeros((len(lengths), length, width), np.float32)
        for rows, encoded in groups:
            tokens[rows, : encoded.shape[1]] = encoded
        return tokens[:, : inputs.mask.shape[1]]


def for_this_processor(name: str, graph: Any) -> Any:
    """The cache holds one form for every processor, so that it can be filled on another."""
    if name == "text":
        graph = with_lean_lookups(graph)
    if name == "judge" or not products_are_slow():
        return graph
    if name == "image":
        graph.reshape(openvino.PartialShape([1, *graph.input().get_partial_shape()[1:]]))
    return as_convolutions(graph)


def _by_length(lengths: NDArray[np.int64]) -> Iterator[tuple[list[int], int]]:
    """Groups of rows of one length, and that length, shortest first."""
    rows: list[int] = []
    for row in np.argsort(lengths).tolist():
        if rows and (lengths[row] > lengths[rows[0]] or (len(rows) + 1) * lengths[row] > _TOKENS_A_CALL):
            yield rows, lengths[rows[-1]]
            rows = []
        rows.append(row)
    yield rows, lengths[rows[-1]]
