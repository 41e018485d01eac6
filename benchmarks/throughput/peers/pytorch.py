"""A model folder in stock PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.throughput.peers.model import Vectors
from models.network.device import has_bfloat16
from models.network.network import Network
from models.pixels import Pixels


class PyTorchModel:
    """`half` takes bfloat16 where the processor computes in it. Elsewhere fp32 is the quicker."""

    def __init__(self, folder: Path, *, half: bool, streams: int = 1) -> None:
        self._threads = max(1, torch.get_num_threads() // streams)
        torch.set_num_threads(self._threads)
        self._network = network = Network.load(folder).for_serving()
        self.config, self.reader = network.config, network.reader
        assert network.image
        dtype = torch.bfloat16 if half and has_bfloat16(torch.device("cpu")) else torch.float32
        self._text = network.text.to(dtype)
        self._text.pooled = True  # a peer asks about no subject
        self._text.model.set_attn_implementation("sdpa")  # the library's default
        self._image = network.image.to(dtype, memory_format=torch.channels_last)

    @torch.inference_mode()
    def texts(self, ids: NDArray[np.int64], mask: NDArray[np.bool_]) -> Vectors:
        return self._text(torch.from_numpy(ids), torch.from_numpy(mask))[:, 0].float().numpy()

    @torch.inference_mode()
    def images(self, pixels: Sequence[Pixels]) -> Vectors:
        return self._image(torch.from_numpy(np.stack(pixels)))[:, 0].float().numpy()

    @torch.inference_mode()
    def head(self, texts: Vectors, images: Vectors, has_image: NDArray[np.bool_]) -> Vectors:
        text, image = torch.from_numpy(texts)[:, None], torch.from_numpy(images)[:, None]
        every = torch.ones(len(text), 1, dtype=torch.bool)
        words = text, every
        if self.config.subjects:
            words = torch.cat([text, torch.zeros_like(text)], 1), torch.cat([every, ~every], 1)
        fields = *words, *words, image, every[:, 0], torch.from_numpy(has_image)
        return self._network.judge(*fields)[:, 0].numpy()
