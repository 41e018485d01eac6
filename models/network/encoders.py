"""Pretrained encoders from the hub, behind one shape each."""

import json
import math
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.v2.functional import normalize_image

from models.folder.config import ImageConfig, Pretrained, TextConfig
from models.folder.hub import download
from models.network.standardise import Standardise
from models.text.reader import TextReader
from schemas.records.label import SENTIMENTS

transformers.logging.set_verbosity_error()  # it would list every unused pretraining head
transformers.logging.disable_progress_bar()


def masked_mean(tokens: Tensor, mask: Tensor) -> Tensor:
    """[B, L, D] and [B, L] to [B, D]."""
    weights = mask.to(tokens.dtype).unsqueeze(-1)
    return (tokens * weights).sum(1) / weights.sum(1)


def cell_means(patches: Tensor, grid: int) -> Tensor:
    """A square of patches [B, N, D], after any class tokens, to the mean of each cell [B, grid², D]."""
    side = math.isqrt(patches.shape[1])
    square = patches[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
    return F.adaptive_avg_pool2d(square, grid).flatten(2).transpose(1, 2)


def _pretrained(auto_class: Any, source: Pretrained, **options: str) -> Any:
    model, loaded = auto_class.from_pretrained(
        download(source), dtype=torch.float32, output_loading_info=True, **options
    )
    if any(name.startswith("pooler.") for name in loaded["missing_keys"]):
        model.pooler = None  # it would be drawn at random, anew at each load
    return model.requires_grad_(False).eval()


def text_reader(config: TextConfig) -> TextReader:
    wrapped = transformers.AutoTokenizer.from_pretrained(download(config))
    tokenizer = wrapped.backend_tokenizer
    tokenizer.no_truncation()
    if config.cleaning != "everyday":
        tokenizer.enable_truncation(config.max_tokens)
    tokenizer.enable_padding(pad_id=wrapped.pad_token_id)
    return TextReader(config, tokenizer)


class TextEncoder(nn.Module):
    """Ids [B, L] and mask [B, L] to tokens [B, L, D], or to [B, 1, D] when pooled."""

    order: Tensor

    def __init__(self, config: TextConfig, pooled: bool) -> None:
        super().__init__()
        self.pooled = pooled
        self.ready_made = config.classes is not None
        # A tensor, since indexing with a list copies it to the GPU, which a CUDA graph cannot hold.
        order = [(config.classes or SENTIMENTS).index(label) for label in SENTIMENTS]
        self.register_buffer("order", torch.tensor(order), persistent=False)
        auto_class = (
            transformers.AutoModelForSequenceClassification if self.ready_made else transformers.AutoModel
        )
        # On texts this short, plain attention trains several times faster than the fused CPU kernel.
        self.model = _pretrained(auto_class, config, attn_implementation="eager")
        if not self.ready_made and hasattr(self.model, "pooler"):
            self.model.pooler = None  # never read
        self.width = self.model.config.hidden_size

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        output = self.model(input_ids=ids, attention_mask=mask)
        if self.ready_made:
            return output.logits.index_select(1, self.order)[:, None]
        tokens = output.last_hidden_state
        return masked_mean(tokens, mask)[:, None] if self.pooled else tokens


class ImageEncoder(nn.Module):
    """uint8 pixels [B, S, S, 3] to regions [B, R, D], or to [B, 1, D] when pooled."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: ImageConfig, pooled: bool, grid: int | None = None) -> None:
        super().__init__()
        self.pooled, self.grid = pooled, grid
        model = _pretrained(transformers.AutoModel, config)
        self.model = getattr(model, "vision_model", model)
        self.convolutional = not hasattr(self.model.config, "patch_size")
        resized = not self.convolutional and self.model.config.image_size != config.size
        self.options = {"interpolate_pos_encoding": True} if resized else {}
        processing = json.loads(Path(download(config), "preprocessor_config.json").read_bytes())
        for name in ("mean", "std"):
            values = 255 * torch.tensor(processing[f"image_{name}"]).view(3, 1, 1)
            self.register_buffer(name, values, persistent=False)
        self.width = self.encode(torch.zeros(1, config.size, config.size, 3, dtype=torch.uint8)).shape[-1]
        self.projection = nn.Sequential()
        if pooled and config.width:
            self.projection.extend([Standardise(self.width), nn.Linear(self.width, config.width, bias=False)])
            self.projection.requires_grad_(False)
            self.width = config.width

    def forward(self, pixels: Tensor) -> Tensor:
        return self.projection(self.encode(pixels))

    def encode(self, pixels: Tensor) -> Tensor:
        values = normalize_image(pixels.permute(0, 3, 1, 2).to(self.mean.dtype), self.mean, self.std)
        output = self.model(values, output_hidden_states=self.convolutional, **self.options)
        patches = output.last_hidden_state
        if self.convolutional:
            if self.pooled:  # the last stage knows objects; the one before keeps colour and texture
                return torch.cat([stage.mean((2, 3)) for stage in output.hidden_states[-2:]], 1)[:, None]
            patches = patches.flatten(2).transpose(1, 2)
        whole = patches[:, 0] if output.pooler_output is None else output.pooler_output.flatten(1)
        if self.pooled:
            return torch.cat([whole, patches.mean(1)], 1)[:, None]
        return torch.cat([whole[:, None], cell_means(patches, self.grid)], 1) if self.grid else patches
