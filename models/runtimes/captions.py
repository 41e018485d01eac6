"""A sentence about each picture's scene and mood, from a small vision-language model of SmolVLM's family."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from models.folder.config import CaptionerConfig
from models.folder.hub import download
from models.folder.memo import Memo
from models.network.device import choose_device, has_bfloat16
from models.pixels import ImageSpec, Pixels, fit
from models.samples import calibration

_PROMPT = (
    "<|im_start|>User:<fake_token_around_image><global-img>{image}<fake_token_around_image>"
    "Describe the scene and its mood in one sentence.<end_of_utterance>\nAssistant:"
)
_MAX_NEW_TOKENS = 20


class _PictureEmbedder(nn.Module):
    """uint8 squares [B, S, S, 3] to the vectors that stand for them in the prompt [B, 64, D]."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision, self.connector = model.vision_model, model.connector

    def forward(self, pixels: Tensor) -> Tensor:
        embeddings = self.vision.embeddings
        side = embeddings.num_patches_per_side
        positions = embeddings.position_embedding.weight.T.unflatten(1, (side, side))[None]
        values = pixels.permute(0, 3, 1, 2).to(positions.dtype) / 127.5 - 1
        patches = embeddings.patch_embedding(values)  # [B, D, rows, columns]
        shape = patches.shape[2:]
        patches = (patches + F.adaptive_avg_pool2d(positions, shape)).flatten(2).transpose(1, 2)
        seen = self.vision.post_layernorm(self.vision.encoder(patches).last_hidden_state)
        # Given fewer vectors than it learned with, the model writes much the same of every picture.
        seen = F.interpolate(seen.transpose(1, 2).unflatten(2, shape), side, mode="bilinear")
        return self.connector(seen.flatten(2).transpose(1, 2).contiguous())


class Captioner:
    """Cached on disk by the hash of the pixels; the model loads when one is missing. Thread-safe."""

    def __init__(self, config: CaptionerConfig, device: str) -> None:
        self._config, self._device = config, choose_device(device)
        self._memo = Memo(f"{config.name} {config.size} {_PROMPT} {_MAX_NEW_TOKENS}")
        self._lock = threading.Lock()

    def describe(self, pictures: Sequence[Pixels]) -> list[str]:
        with self._lock:
            captions = self._memo.get([picture.tobytes() for picture in pictures], pictures, self._generate)
        return [caption.decode() for caption in captions]

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Callable[[Pixels], Tensor], ImageSpec]:
        folder = download(self._config)
        model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).eval()
        embedder = _PictureEmbedder(model.model)
        spec = ImageSpec(self._config.size or model.config.vision_config.image_size)
        if self._device.type == "cpu":  # seeing is most of the work, and int8 cuts it to a third
            from models.runtimes.quantise import as_int8

            see = as_int8(embedder, calibration.pictures(spec, 8))
        else:

            def see(pictures: Pixels) -> Tensor:
                return embedder(torch.from_numpy(pictures).to(self._device))

        model.to(self._device, torch.bfloat16 if has_bfloat16(self._device) else torch.float32)
        return model, transformers.AutoTokenizer.from_pretrained(folder), see, spec

    def _generate(self, pictures: list[Pixels]) -> list[bytes]:
        model, tokenizer, see, spec = self._loaded
        with torch.inference_mode():
            seen = see(np.stack([fit(Image.fromarray(picture), spec) for picture in pictures]))
            prompts = [_PROMPT.format(image="<image>" * seen.shape[1])] * len(pictures)
            tokens = tokenizer(prompts, return_tensors="pt").to(self._device)
            vectors = model.get_input_embeddings()(tokens.input_ids)
            vectors[tokens.input_ids == model.config.image_token_id] = seen.flatten(0, 1).to(vectors)
            written = model.generate(
                inputs_embeds=vectors,
                attention_mask=tokens.attention_mask,
                max_new_tokens=_MAX_NEW_TOKENS,
                do_sample=False,
            )
        return [text.strip().encode() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]
