"""Compile a model folder's encoders to int8, and its head as it is. Run by `compiled.py`."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from models.classifier import Sample
from models.folder.hub import writing_to_cache
from models.network.network import Network
from models.pixels import Pixels
from models.runtimes.compiled import GRAPH, TOKENIZER, part_folders, seal
from models.runtimes.int8 import Graph, for_this_processor
from models.runtimes.quiet_openvino import openvino
from models.samples import calibration
from models.text.inputs import collate
from schemas.errors import UserError

_SPARE_BYTES = 4 << 20  # for the graph's layout


def convert(module: nn.Module, examples: Sequence[Tensor], free_axes: Sequence[int]) -> Any:
    """Of each input, the given number of leading axes may vary, unless the example's is 1."""
    free = [
        {axis: torch.export.Dim.DYNAMIC for axis in range(count) if example.shape[axis] > 1}
        for example, count in zip(examples, free_axes, strict=True)
    ]
    dynamic = torch.export.ShapesCollection()
    for example, axes in zip(examples, free, strict=True):
        dynamic[example] = axes
    with torch.no_grad():
        program = torch.export.export(module, tuple(examples), dynamic_shapes=dynamic)
    graph = openvino.convert_model(program)
    shapes = [
        openvino.PartialShape([-1 if axis in axes else size for axis, size in enumerate(example.shape)])
        for example, axes in zip(examples, free, strict=True)
    ]
    graph.reshape(dict(enumerate(shapes)))
    return graph


def quantise(graph: Any, inputs: Sequence[Any], transformer: bool) -> Any:
    """Ranges are fixed here, from `inputs`, so a post's result cannot depend on its batch-mates."""
    import nncf

    options = {}
    if transformer:
        # NNCF's default of 0.95 leaves a vision Transformer's weights too coarse.
        smoothing = nncf.AdvancedSmoothQuantParameters(matmul=0.55)
        options = {
            "model_type": nncf.ModelType.TRANSFORMER,
            "ignored_scope": nncf.IgnoredScope(types=["Convolution"], validate=False),  # the patch embedding
            "advanced_parameters": nncf.AdvancedQuantizationParameters(
                smooth_quant_alphas=smoothing, disable_bias_correction=True
            ),
        }
    with redirect_stdout(sys.stderr):  # its progress bars
        return nncf.quantize(graph, nncf.Dataset(inputs), subset_size=len(inputs), **options)


def _picture_graph(module: nn.Module, pictures: Sequence[Pixels], transformer: bool) -> Any:
    graph = convert(module, [torch.from_numpy(np.stack(pictures[:2]))], [1])
    return quantise(graph, [picture[None] for picture in pictures], transformer)


def as_int8(transformer: nn.Module, pictures: Sequence[Pixels]) -> Callable[[Pixels], Tensor]:
    """A vision Transformer as a function of stacked pictures, on as many threads as PyTorch uses."""
    source = for_this_processor("image", _picture_graph(transformer, pictures, True))
    graph = Graph(source, streams=1, threads=torch.get_num_threads())
    return lambda stacked: torch.from_numpy(np.concatenate([graph(picture[None]) for picture in stacked]))


def _text(network: Network) -> Any:
    def arrays(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        inputs = collate([Sample(text) for text in texts], network.reader)
        return inputs.ids, inputs.mask

    texts = calibration.texts()
    graph = convert(network.text, [torch.from_numpy(array) for array in arrays(texts[:3])], [2, 2])
    return quantise(graph, [arrays([text]) for text in texts], transformer=True)


def _image(network: Network) -> Any:
    assert network.image
    assert network.config.image
    transformer = not network.image.convolutional
    pictures = calibration.pictures(network.config.image.spec, 24 if transformer else 96)
    return _picture_graph(network.image, pictures, transformer)


def _judge(network: Network) -> Any:
    image = network.config.image
    pictures = tuple(calibration.pictures(image.spec, 2)) if image else ()
    inputs = collate(
        [Sample("one", pictures), Sample("and a longer one")], network.reader, None, network.config.subjects
    )
    with torch.no_grad():
        features = network.features(inputs, *network.encode(inputs))
    return convert(
        network.judge,
        [field.clone() for field in features],
        [1 if network.config.pooled else 2] * 4 + [1, 1, 1],
    )


def main(folder: Path) -> None:
    network = Network.load(folder).for_serving()
    for part, destination in part_folders(folder).items():
        if not destination.exists():
            partial = destination.with_name(f"{destination.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            graph = {"text": _text, "image": _image, "judge": _judge}[part](network)
            try:
                _save(graph, network.reader.tokenizer if part == "text" else None, partial)
                partial.rename(destination)
            finally:
                shutil.rmtree(partial, ignore_errors=True)


def _save(graph: Any, tokenizer: Tokenizer | None, folder: Path) -> None:
    folder.mkdir()
    # OpenVINO's writer can fail in silence on a full disk, so the room is checked, and the graph read back.
    constants = (node for node in graph.get_ops() if node.get_type_name() == "Constant")
    if sum(node.get_byte_size() for node in constants) + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    openvino.save_model(graph, folder / GRAPH, compress_to_fp16=False)
    openvino.Core().read_model(folder / GRAPH)
    if tokenizer:
        (folder / TOKENIZER).write_text(tokenizer.to_str(), encoding="utf-8")
    seal(folder)


if __name__ == "__main__":
    try:
        with writing_to_cache():
            main(Path(sys.argv[1]))
    except UserError as error:
        sys.exit(" ".join(str(error).split()))
