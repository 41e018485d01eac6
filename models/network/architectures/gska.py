"""GSKA, as we read its figure captions, loss and tables: text T and image P meet through a caption S."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.folder.config import GskaConfig
from models.network.architectures.attention import CrossAttention, Projection
from models.network.architectures.head import Features, Head, Output, Targets
from models.network.encoders import masked_mean
from models.network.losses import cross_entropy, emo_loss, supervised_contrast
from models.network.standardise import Standardise

_ALIGNED_SCALE = 0.1  # beside the residual paths, which learn a few thousand pairs with less overfitting
Sequence = tuple[Tensor, Tensor]  # vectors [B, length, W] and their mask [B, length]


class CoAttention(nn.Module):
    """Two sequences attend to each other, and each is pooled: [B, 2W]."""

    def __init__(self, config: GskaConfig) -> None:
        super().__init__()
        self.forth, self.back = (CrossAttention(config.width, config.heads, config.dropout) for _ in range(2))

    def forward(self, first: Sequence, second: Sequence) -> Tensor:
        one, other = self.forth(first[0], *second), self.back(second[0], *first)
        return torch.cat([masked_mean(one, first[1]), masked_mean(other, second[1])], 1)


class Centring(nn.Module):
    """Takes away the batch's mean in training, and the running mean afterwards.

    Emo-Loss is flat where an answer is surely wrong. With neither this nor a warm-up, every vector first
    moves to the commonest class's centre, and none comes back.
    """

    mean: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))

    def forward(self, vectors: Tensor) -> Tensor:
        if not self.training:
            return vectors - self.mean
        mean = vectors.mean(0)
        self.mean.lerp_(mean.detach(), 0.05)
        return vectors - mean


class Residual(nn.Module):
    """An encoder's own summary [B, D] at the shared width, starting small. Zeros where there is none."""

    def __init__(self, source: int, width: int) -> None:
        super().__init__()
        self.scale, self.project = Standardise(source), nn.Linear(source, width)
        self.project.weight.data *= 0.1

    def forward(self, summary: Tensor, present: Tensor) -> Tensor:
        return self.project(self.scale(summary)) * present[:, None]


def _summaries(features: Features) -> tuple[Tensor, Tensor]:
    """The mean token; and the first region, which on a grid is the whole image, with the mean of all."""
    image = torch.cat([features.image[:, 0], features.image.mean(1)], 1)
    return masked_mean(features.text, features.text_mask), image


class Gska(Head):
    def __init__(self, config: GskaConfig, text_width: int, image_width: int) -> None:
        super().__init__()
        self.config = config
        self.text_projection = Projection(text_width, config.width)
        self.anchor_projection = Projection(text_width, config.width)
        self.image_projection = Projection(image_width, config.width)
        alignments = {"anchored": 2, "direct": 1, "off": 0}[config.alignment]
        self.align = nn.ModuleList(CoAttention(config) for _ in range(alignments))
        parts = (4 if config.alignment == "anchored" else 3) + 2 * config.residual
        self.fuse = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(parts * config.width, config.width))
        self.centring = nn.Identity() if config.warm_up else Centring(config.width)
        self.centres = nn.Parameter(torch.randn(3, config.width) * 0.1)
        if config.residual:
            self.text_residual = Residual(text_width, config.width)
            self.image_residual = Residual(2 * image_width, config.width)
        # Ours: probes that name each modality's label. Only `side_loss` lets them teach the model.
        self.text_probe, self.image_probe = nn.Linear(config.width, 3), nn.Linear(config.width, 3)

    def prepare(self, sample: Features, rows: int) -> None:
        if self.config.residual:
            text, image = _summaries(sample)
            self.text_residual.scale.fit(text)
            self.image_residual.scale.fit(image[sample.has_image])

    def forward(self, features: Features) -> Output:
        captioned = features.has_image & (self.config.captioner is not None)
        text = self.text_projection(features.text, features.has_text), features.text_mask  # T
        anchor = self.anchor_projection(features.caption, captioned), features.caption_mask  # S
        regions = self.image_projection(features.image, features.has_image)
        image = regions, torch.ones_like(regions[..., 0], dtype=torch.bool)  # P

        if self.config.alignment == "anchored":  # Bi-directional Knowledge Alignment
            parts = [self.align[0](anchor, image), self.align[1](anchor, text)]
        elif self.config.alignment == "direct":
            parts = [self.align[0](text, image), masked_mean(*anchor)]
        else:
            parts = [masked_mean(*sequence) for sequence in (text, image, anchor)]
        joined, sides = torch.cat(parts, 1), [masked_mean(*text), masked_mean(*image)]
        if self.config.residual:
            words, picture = _summaries(features)
            sides = [
                self.text_residual(words, features.has_text),
                self.image_residual(picture, features.has_image),
            ]
            joined = F.gelu(torch.cat([_ALIGNED_SCALE * joined, *sides], 1))
        fused = F.normalize(self.centring(self.fuse(joined).float()))  # M [B, W]
        cosines = (fused[:, None] * F.normalize(self.centres)).sum(2)  # [B, 3]

        by_text, by_image = (
            probe(side if self.config.side_loss else side.detach()).float().log_softmax(1)
            for probe, side in zip((self.text_probe, self.image_probe), sides, strict=True)
        )
        return Output((self.config.beta * cosines).log_softmax(1), by_text, by_image, fused, (cosines,))

    def loss(self, features: Features, output: Output, targets: Targets) -> Tensor:
        (cosines,) = output.extra
        kind = "cross_entropy" if self.progress < self.config.warm_up else self.config.loss
        if kind == "emo":
            loss = emo_loss(cosines, targets.post, self.config.beta)
        elif kind == "contrastive":
            loss = supervised_contrast(
                output.fused, F.normalize(self.centres), targets.post, self.config.beta
            )
        else:
            loss = cross_entropy(output.post, targets.post)
        for probe, own in ((output.text, targets.text), (output.image, targets.image)):
            label = torch.where(own.any(1, keepdim=True), own, targets.post)
            loss = loss + (self.config.side_loss or 1) * cross_entropy(probe, label)
        return loss
