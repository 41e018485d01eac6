"""What a model is made of: the `model.json` of its folder. No torch."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from models.pixels import ImageSpec
from schemas.records.label import Sentiment


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Pretrained(Section):
    name: str  # a hub id, or a folder
    revision: str | None = None


class TextConfig(Pretrained):
    max_tokens: int = Field(96, ge=8)
    cleaning: Literal["everyday", "social", "strict"] = "everyday"
    classes: tuple[Sentiment, Sentiment, Sentiment] | None = None  # only for a ready-made classifier


class ImageConfig(Pretrained):
    size: int = Field(default=224, ge=32)
    fit: Literal["squash", "crop"] = "squash"
    width: int | None = Field(default=None, ge=1)  # of the projection, where it imitates another encoder

    @property
    def spec(self) -> ImageSpec:
        return ImageSpec(self.size, self.fit)


class CaptionerConfig(Pretrained):
    size: int | None = None


class LateConfig(Section):
    arch: Literal["late"] = "late"
    ridge: float = Field(10.0, ge=0)
    subjects: bool = False  # whether it has learned a head for them
    clear_words: bool = False  # whether they outrank any picture


class AttentionConfig(Section):
    """Of a head that attends over a text's tokens and an image's regions."""

    width: int = Field(128, ge=1)
    heads: int = Field(8, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    # The regions are the whole image and so many cells a side. Without it, they are the encoder's patches.
    grid: int | None = Field(None, ge=1)


class FfbtConfig(AttentionConfig):
    arch: Literal["ffbt"] = "ffbt"
    layers: int = Field(1, ge=1)
    text_share: float = Field(0.5, ge=0, le=1)  # the paper's λ
    modalities: Literal["both", "text", "image"] = "both"
    align: bool = True
    fusion: Literal["mix", "concat", "add"] = "mix"
    contrastive: bool = True


class GskaConfig(AttentionConfig):
    arch: Literal["gska"] = "gska"
    beta: float = Field(5.0, gt=0)
    captioner: str | None = "HuggingFaceTB/SmolVLM-256M-Instruct"
    caption_size: int | None = Field(None, ge=32)  # pixels a side that it sees, where not its own number
    alignment: Literal["anchored", "direct", "off"] = "anchored"
    residual: bool = False  # whether the text and the image also reach the fusion past the anchor
    loss: Literal["emo", "contrastive", "cross_entropy"] = "emo"
    warm_up: float = Field(0.0, ge=0, le=1)  # the share of training that uses cross-entropy first
    side_loss: float = Field(0.0, ge=0)  # how much the model learns from each modality's own label


class ReadyMadeConfig(Section):
    arch: Literal["ready_made"] = "ready_made"


HeadConfig = LateConfig | FfbtConfig | GskaConfig | ReadyMadeConfig


class ModelConfig(Section):
    format: Literal[1, 2] = 2
    name: str
    languages: tuple[str, ...] = ("en",)
    read_pictures: bool = False  # whether the words in pictures are read for it by default
    text: TextConfig
    image: ImageConfig | None = None
    head: Annotated[HeadConfig, Field(discriminator="arch")]

    @property
    def pooled(self) -> bool:
        """Whether the head takes one vector a modality, rather than tokens and regions."""
        return isinstance(self.head, LateConfig | ReadyMadeConfig)

    @property
    def subjects(self) -> bool:
        return isinstance(self.head, LateConfig) and self.head.subjects

    @property
    def grid(self) -> int | None:
        return self.head.grid if isinstance(self.head, AttentionConfig) else None

    @property
    def captioner(self) -> CaptionerConfig | None:
        if isinstance(self.head, GskaConfig) and self.head.captioner:
            return CaptionerConfig(name=self.head.captioner, size=self.head.caption_size)
        return None
