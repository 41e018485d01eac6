"""A whole model in PyTorch: two pretrained encoders, a head, and the weights that are ours."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from models.folder.config import FfbtConfig, GskaConfig, LateConfig, ModelConfig
from models.folder.files import WEIGHTS, read_config, write_config
from models.network.architectures.ffbt import Ffbt
from models.network.architectures.gska import Gska
from models.network.architectures.head import Features, Head
from models.network.architectures.late import Late
from models.network.architectures.ready_made import ReadyMade
from models.network.device import has_bfloat16, upload
from models.network.encoders import ImageEncoder, TextEncoder, text_reader
from models.text.inputs import Inputs
from schemas.errors import UserError

Tuning = Literal["frozen", "lora", "full"]
_LAYER = re.compile(r"\.(\d+)\.")
# Half precision would round away the small steps of full tuning, but these take it well.
_HALVED = re.compile(r"lora_|^image\.projection.*weight")


def _head(config: ModelConfig, text_width: int, image_width: int) -> Head:
    match config.head:
        case LateConfig():
            return Late(config.head, text_width, image_width)
        case FfbtConfig():
            return Ffbt(config.head, text_width, image_width)
        case GskaConfig():
            return Gska(config.head, text_width, image_width)
    return ReadyMade()


class CalibratedHead(nn.Module):
    """Features to calibrated probabilities [B, 3, 3]: of the post, its text and its image."""

    temperature: Tensor

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head
        self.register_buffer("temperature", torch.ones(2))  # without an image, and with one

    def forward(self, *fields: Tensor) -> Tensor:
        features = Features(*fields)  # taken one by one, since torch.export cannot take the record
        output = self.head(features)
        post = output.post / self.temperature[features.has_image.long()][:, None]
        return torch.stack([post, output.text, output.image], 1).softmax(2)


class Network(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.reader = text_reader(config.text)
        self.text = TextEncoder(config.text, config.pooled and not config.subjects)
        self.image = ImageEncoder(config.image, config.pooled, config.grid) if config.image else None
        self.image_width = self.image.width if self.image else 1
        # Model folders store its tensors under this name.
        self.judge = CalibratedHead(_head(config, self.text.width, self.image_width))
        # What `save` writes. Tuning adds to it.
        self.ours = {name for name in self.state_dict() if name.startswith(("judge", "image.projection"))}
        self.eval()

    @classmethod
    def load(cls, folder: Path) -> Self:
        network = cls(read_config(folder))
        try:
            weights = load_file(folder / WEIGHTS)
            strays = network.adopt(weights)
        except (OSError, SafetensorError) as error:
            raise UserError(f"{folder / WEIGHTS} cannot be read: {error}") from error
        if misfits := strays or network.ours - weights.keys():
            raise UserError(f"The weights in {folder} do not fit its model.json (first: {min(misfits)}).")
        return network

    def adopt(self, weights: dict[str, Tensor]) -> set[str]:
        """Take over every tensor that fits, and return the names of the others."""
        for side, encoder in (("text", self.text), ("image", self.image)):
            found = (re.fullmatch(rf"{side}\.model\.(.*)\.lora_A\..*", name) for name in weights)
            if encoder and (ranks := {match[1]: len(weights[match[0]]) for match in found if match}):
                _add_lora(encoder, max(ranks.values()), ranks.__contains__)
        shapes = {name: tensor.shape for name, tensor in self.state_dict().items()}
        fitting = {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
        self.load_state_dict(fitting, strict=False)
        self.ours |= fitting.keys()
        return weights.keys() - fitting.keys()

    def own_weights(self) -> dict[str, Tensor]:
        state = self.state_dict()
        return {name: state[name].detach().to("cpu", copy=True) for name in sorted(self.ours)}

    def save(self, folder: Path) -> None:
        write_config(folder, self.config)
        weights = {
            n: t.half() if _HALVED.search(n) else t.contiguous() for n, t in self.own_weights().items()
        }
        (folder / WEIGHTS).write_bytes(save(weights))  # `save_file` would let only this user read it

    def tune(self, text: Tuning, image: Tuning, rank: int = 16, frozen_layers: int = 0) -> None:
        """Choose what training may change besides the head. Embeddings of words always stay as they are.

        `rank` and `frozen_layers`, the lowest ones, shape new adapters; those already there keep their shape.
        """

        def adapted(name: str) -> bool:
            return (int(layer[1]) if (layer := _LAYER.search(name)) else 0) >= frozen_layers

        for encoder, tuning in ((self.text, text), (self.image, image)):
            if encoder is None:
                continue
            if tuning == "lora":
                _add_lora(encoder, rank, adapted)
            for name, parameter in encoder.named_parameters():
                full = tuning == "full" and "word_embeddings" not in name
                parameter.requires_grad_(full or (tuning == "lora" and "lora_" in name))
        self.ours |= {name for name, parameter in self.named_parameters() if parameter.requires_grad}

    def for_training(self, device: torch.device) -> None:
        """Move to `device`. Where it has bfloat16, hold the weights that never change in it, to save casts.

        From then on the encoders run only under mixed precision. What `save` writes is unaffected.
        """
        self.to(device)
        if not has_bfloat16(device):
            return
        for name, layer in self.named_modules():
            if type(layer) in (nn.Linear, nn.Conv2d, nn.Embedding) and f"{name}.weight" not in self.ours:
                layer.bfloat16()

    def for_serving(self) -> Self:
        """Fold adapters into the encoders' weights. The network can no longer be saved or trained."""
        for parent in list(self.modules()):
            for name, child in parent.named_children():
                if hasattr(child, "lora_A"):
                    child.merge()  # type: ignore[operator]
                    setattr(parent, name, child.base_layer)
        return self.requires_grad_(False).eval()

    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """Tokens [N, L, D], and regions [M, R, E] where there are images."""
        device = self.judge.temperature.device
        tokens = self.text(torch.from_numpy(inputs.ids).to(device), torch.from_numpy(inputs.mask).to(device))
        if not (self.image and inputs.pixels):
            return tokens, None
        return tokens, self.image(torch.from_numpy(np.stack(inputs.pixels)).to(device))

    def features(self, inputs: Inputs, tokens: Tensor, regions: Tensor | None) -> Features:
        """Arrange what `encode` gave by pair."""
        if regions is None:
            regions = tokens.new_zeros(0, 1, self.image_width)
        regions = torch.cat([regions.new_zeros(1, *regions.shape[1:]), regions])
        convert = partial(upload, device=tokens.device)
        return Features(*inputs.by_pair(tokens.float(), regions.float(), convert))


def _add_lora(encoder: TextEncoder | ImageEncoder, rank: int, adapted: Callable[[str], bool]) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    layers = dict(encoder.model.named_modules())
    if any("lora_" in name for name in layers):
        return
    # nn.MultiheadAttention reads its projection's weight directly, so an adapter there would do nothing.
    names = [
        name for name, layer in layers.items() if type(layer) in (nn.Linear, nn.Conv2d) and adapted(name)
    ]
    if not names:
        raise UserError("The encoder has no layer left to tune: freeze fewer.")
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names)
    inject_adapter_in_model(config, encoder.model)
    for layer in encoder.requires_grad_(False).eval().modules():
        if hasattr(layer, "lora_A"):
            layer.cast_input_dtype_enabled = False  # type: ignore[assignment]  # autocast does it, with no copy
