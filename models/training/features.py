"""Examples to a head's features: through an encoder that is being tuned, or from a frozen one's cache."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.folder.files import part_digest
from models.folder.memo import Memo
from models.network.architectures.head import Features
from models.network.device import mixed_precision
from models.network.network import Network
from models.pixels import Pixels, decode
from models.progress import tracked
from models.runtimes.captions import Captioner
from models.text.cleaning import clean, find_subject
from models.text.reader import pooling
from models.training.examples import Example

_Words = tuple[str, tuple[int, ...]]  # a cleaned text, and the places of a subject among its tokens
T = TypeVar("T", _Words, bytes)
_ENCODING_BATCH = 32


def _is_tuned(encoder: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in encoder.parameters())


class FeatureSource:
    """Features for examples that have at most one image. Frozen encoders read each text and image once."""

    def __init__(self, network: Network, examples: Sequence[Example], device: torch.device) -> None:
        self._network, self._device = network, device
        config = network.config
        self._cleaned = {e.text: clean(e.text, config.text) for e in examples}
        self._lengths = {text: len(network.reader.ids(cleaned)) for text, cleaned in self._cleaned.items()}
        self._words = {(e.text, e.subject): self._read(e) for e in examples}
        images = list({image: None for e in examples for image in e.images})
        self._captions = self._describe(images)
        self._texts = self._images = None
        if not _is_tuned(network.text):
            texts = {*self._words.values(), *((caption, ()) for caption in ("", *self._captions.values()))}
            self._texts = self._cached(
                "text",
                sorted(texts, key=lambda words: (len(words[0]), words)),
                self._encode_unpadded,
                network.text.width,
            )
        if network.image and not _is_tuned(network.image):
            self._images = self._cached("image", images, self._encode_images, network.image_width)

    def length(self, example: Example) -> int:
        return self._lengths[example.text]

    def _read(self, example: Example) -> _Words:
        cleaned, network = self._cleaned[example.text], self._network
        subject = example.subject if network.config.subjects else ()
        spans = find_subject(subject, example.text, cleaned, network.config.text) if subject else ()
        return cleaned, tuple(network.reader.places(cleaned, spans))

    def __call__(self, examples: Sequence[Example]) -> Features:
        texts = [self._words[e.text, e.subject] for e in examples]
        has_image = torch.tensor([bool(e.images) for e in examples], device=self._device)
        has_text = torch.tensor([bool(text) for text, _ in texts], device=self._device) | ~has_image
        text = caption = self._text_features(texts)
        if self._network.config.captioner:
            caption = self._text_features(
                [(self._captions[e.images[0]] if e.images else "", ()) for e in examples]
            )
        image = torch.zeros(len(examples), 1, self._network.image_width, device=self._device)
        if images := [e.images[0] for e in examples if e.images]:
            if self._images is None:
                regions = self._encode_images(images)
            else:
                regions = torch.stack([self._images[data].float() for data in images]).to(self._device)
            image = image.repeat(1, regions.shape[1], 1).index_put((has_image,), regions.float())
        return Features(*text, *caption, image, has_text, has_image)

    def _text_features(self, texts: Sequence[_Words]) -> tuple[Tensor, Tensor]:
        if self._texts is None:
            return self._encode_texts(texts)
        rows = [self._texts[words] for words in texts]
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        mask = torch.arange(tokens.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        if self._network.config.subjects and tokens.shape[1] == 1:
            tokens, mask = F.pad(tokens, (0, 0, 0, 1)), F.pad(mask, (0, 1))
        return tokens.to(self._device).float(), mask.to(self._device)

    def _encode_texts(self, texts: Sequence[_Words]) -> tuple[Tensor, Tensor]:
        """A text is encoded once, however many of its subjects are asked about."""
        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(cleaned, len(distinct)) for cleaned, _ in texts]
        ids, mask = self._network.reader.tokenise(list(distinct))
        convert = partial(torch.as_tensor, device=self._device)
        tokens = self._network.text(convert(ids), convert(mask))[rows].float()
        if not self._network.config.subjects:
            return tokens, convert(mask[rows, : tokens.shape[1]])
        weights = convert(pooling(mask[rows], [list(places) for _, places in texts]))
        return (weights @ tokens).float(), weights.any(2)

    def _encode_unpadded(self, texts: Sequence[_Words]) -> list[Tensor]:
        return [row[mask] for row, mask in zip(*self._encode_texts(texts), strict=True)]

    def _decode(self, images: Sequence[bytes]) -> list[Pixels]:
        assert self._network.config.image
        return [decode(data, self._network.config.image.spec) for data in images]

    def _encode_images(self, images: Sequence[bytes]) -> Tensor:
        assert self._network.image
        return self._network.image(torch.from_numpy(np.stack(self._decode(images))).to(self._device))

    def _describe(self, images: list[bytes]) -> dict[bytes, str]:
        captions: dict[bytes, str] = {}
        if captioner := self._network.config.captioner:
            describe = Captioner(captioner, self._device.type).describe
            for start in tracked(range(0, len(images), _ENCODING_BATCH), "Captioning"):
                batch = images[start : start + _ENCODING_BATCH]
                captions.update(zip(batch, describe(self._decode(batch)), strict=True))
        return captions

    def _cached(
        self, side: str, items: list[T], encode: Callable[[list[T]], Iterable[Tensor]], width: int
    ) -> dict[T, Tensor]:
        """Features [length, width] of each item, kept on disk under a digest of the encoder."""
        weights = {name: tensor.numpy() for name, tensor in self._network.own_weights().items()}
        memo = Memo(part_digest(self._network.config, side, weights))

        def compute(missing: list[T]) -> list[bytes]:
            with torch.no_grad(), mixed_precision(self._device):
                return [row.half().cpu().numpy().tobytes() for row in encode(missing)]

        features: dict[T, Tensor] = {}
        for start in tracked(range(0, len(items), _ENCODING_BATCH), f"Encoding each {side}"):
            batch = items[start : start + _ENCODING_BATCH]
            keys = [item if isinstance(item, bytes) else repr(item).encode() for item in batch]
            for item, value in zip(batch, memo.get(keys, batch, compute), strict=True):
                features[item] = torch.frombuffer(bytearray(value), dtype=torch.float16).view(-1, width)
        return features
