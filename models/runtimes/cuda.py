"""GPUs: half precision, fused attention, and CUDA graphs over a few fixed shapes.

A call queues all of its work and waits once, asleep, so the next batch is made ready while this one computes.
It also runs on a CPU, in fp32, which is how the shapes are tested where there is no GPU.
"""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from models.classifier import OutOfMemory, Sample
from models.network.architectures.head import Features
from models.network.device import download, upload
from models.pixels import Pixels
from models.runtimes.graphs import Graphs
from models.runtimes.reference import Reference
from models.samples import calibration
from models.text.inputs import Inputs, collate
from models.text.reader import BatchReader

log = logging.getLogger(__name__)

_ROWS = (128, 32, 8)  # the largest first, so that the others fit in the memory that it leaves
_TOKEN_STEP = 32
_MAX_DRIFT = 0.03  # in a probability, from the reference


class Cuda(Reference):
    batch_size = _ROWS[0]
    concurrency = 3

    def _prepare(self, folder: Path) -> None:
        """Keep each speed-up only if the answers still match fp32's."""
        self.graphs, self._recording = Graphs(self.device), False
        super()._prepare(folder)
        trials = [(inputs, self._settled(inputs)) for inputs in self.trials()]

        def matches() -> bool:
            return all(_is_close(self._settled(inputs), expected) for inputs, expected in trials)

        if self.device.type == "cuda":
            self.network.text.half()
            if self.network.image:
                self.network.image.half().to(memory_format=torch.channels_last)
            self._fuse_attention()
            if matches():
                self.name = self.name.replace("fp32", "fp16")
            else:
                log.warning("Half precision changes this model's answers, so it serves in fp32.")
                super()._prepare(folder)
                self._fuse_attention()
        try:
            self._record([inputs for inputs, _ in trials])
            if not matches():
                raise RuntimeError("their answers differ from the reference's")
            self.name += " with CUDA graphs"
        except (RuntimeError, OutOfMemory) as error:
            log.warning("Serving without CUDA graphs: %s", str(error).partition("\n")[0])
            self.graphs.clear()
        self.reader = BatchReader(self.reader.config, self.reader.tokenizer)

    def _fuse_attention(self) -> None:
        """Besides being slower, the library's plain attention copies from the host, which no graph can."""
        with suppress(ValueError):  # a few architectures have no other
            self.network.text.model.set_attn_implementation("sdpa")

    def _record(self, trials: Sequence[Inputs]) -> None:
        """Graphs come from the trials, so there is none that they do not check."""
        self._recording = True
        try:
            for inputs in trials:
                self(inputs)
        finally:
            self._recording = False

    def _settled(self, inputs: Inputs) -> NDArray[np.float32]:
        if self.graphs.stream:  # the weights were written on another
            self.graphs.stream.wait_stream(torch.cuda.current_stream())
        return self(inputs)

    def trials(self) -> Iterator[Inputs]:
        """A batch for each fixed shape of text. Those of the longest also have each shape of pictures."""
        config, words = self.network.config, " ".join(calibration.texts()).split()
        pictures = calibration.pictures(config.image.spec, _ROWS[0]) if config.image else []
        filler = itertools.cycle(word.lower() for word in words if word.isascii() and word.isalpha())
        for shorter in reversed(range(0, config.text.max_tokens, _TOKEN_STEP)):
            long = next(filler)
            while len(self.reader.ids(long)) <= shorter:
                long += f" {next(filler)}"
            for rows in _ROWS:
                texts = [long, *(f"{n} {words[n][:8]}" for n in range(1, rows))]
                samples = [Sample(text, tuple(pictures[n : n + 1])) for n, text in enumerate(texts)]
                yield collate(samples, self.reader, subjects=config.subjects)
            pictures = []

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        with torch.cuda.stream(self.graphs.stream) if self.graphs.stream else nullcontext():
            return super().__call__(inputs)

    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        length = inputs.ids.shape[1]
        extra = min(-length % _TOKEN_STEP, self.network.config.text.max_tokens - length)
        padded = (np.pad(array, ((0, 0), (0, extra))) for array in (inputs.ids, inputs.mask))
        tokens = self._run(self.network.text, [upload(array, self.device) for array in padded])[:, :length]
        if not (self.network.image and inputs.pixels):
            return tokens, None
        return tokens, self._run(self.network.image, [upload(self._stack(inputs.pixels), self.device)])

    def judge(self, features: Features) -> NDArray[np.float32]:
        head = self.network.judge
        return download(self._run(head, features) if self.network.config.pooled else head(*features))

    def _run(self, module: nn.Module, inputs: Sequence[Tensor]) -> Tensor:
        if len(inputs[0]) > _ROWS[0]:
            parts = zip(*(given.split(_ROWS[0]) for given in inputs), strict=True)
            return torch.cat([self._run(module, part) for part in parts])
        if self._recording:
            self.graphs.record(module, inputs)
        return self.graphs.run(module, inputs)

    def _stack(self, pictures: Sequence[Pixels]) -> Tensor:
        """Straight into pinned memory. NumPy would give up the GIL for each picture, and wait for it."""
        shape, size = (len(pictures), *pictures[0].shape), pictures[0].size
        stacked = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        memory = stacked.numpy().data.cast("B")
        for number, picture in enumerate(pictures):
            memory[number * size : (number + 1) * size] = np.ascontiguousarray(picture).data.cast("B")
        return stacked


def _is_close(answers: NDArray[np.float32], expected: NDArray[np.float32]) -> bool:
    """A post's own answer may jump where its text is evenly balanced, so it is judged by the mean."""
    drift = np.abs(answers - expected)
    return bool(drift[:, 1:].max() <= _MAX_DRIFT and drift[:, 0].mean() <= _MAX_DRIFT)
