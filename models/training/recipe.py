"""From what a user asks for to a trained model folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors.torch import load_file
from torch import Tensor

from models.folder.config import LateConfig, ModelConfig
from models.folder.files import WEIGHTS, read_config
from models.folder.hub import pin
from models.loading import SHIPPED
from models.network.device import choose_device
from models.network.network import Network
from models.training.examples import Example, hold_out
from models.training.fitting import Plan, fit
from models.training.imitation import imitate, teachers_vectors
from schemas.errors import UserError

# GSKA's paper names no encoders, so it starts from the strongest that we have, adapters included.
_STRONGEST = SHIPPED / "accurate"
_DEFAULTS: dict[str, dict[str, Any]] = {
    "late": {
        "text": {"name": "sentence-transformers/all-MiniLM-L6-v2"},
        "head": {"clear_words": True},
        "image": {"name": "facebook/dinov2-small", "size": 112},
    },
    "ffbt": {
        "text": {"name": "FacebookAI/roberta-base", "cleaning": "strict"},
        "image": {"name": "microsoft/resnet-50", "fit": "crop"},
    },
    "gska": {
        **read_config(_STRONGEST).model_dump(include={"text", "image"}),
        "head": {
            "width": 64,
            "heads": 4,
            "grid": 3,
            "caption_size": 224,
            "residual": True,
            "dropout": 0,
            "side_loss": 10,
            "warm_up": 0.5,
            "beta": 2,
        },
    },
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    config: ModelConfig
    plan: Plan
    start: Path | None = None  # a model folder whose weights are taken wherever they fit
    validation_share: float = 0.1
    imitate: str | None = None  # a larger image encoder, whose vectors ours first learns to give
    imitation_epochs: int = 3

    def train(
        self, examples: Sequence[Example], validation: Sequence[Example] = (), checkpoint: Path | None = None
    ) -> Network:
        """`validation_share` of the examples is held out, and joins `validation`."""
        examples, held = hold_out(examples, self.validation_share)
        config = _with_subjects(self.config) if any(example.subject for example in examples) else self.config
        if self.imitate:
            network = self._imitating(self.imitate, config, examples, checkpoint)
        else:
            network = self.untrained(config)
        fit(network, examples, [*validation, *held], self.plan, checkpoint)
        return network

    def untrained(self, config: ModelConfig) -> Network:
        torch.manual_seed(self.plan.seed)
        network = Network(config)
        if start := self.start or (_STRONGEST if config.head.arch == "gska" else None):
            network.adopt(_inherited(start, network))
        return network

    def _imitating(
        self, teacher: str, config: ModelConfig, examples: Sequence[Example], checkpoint: Path | None
    ) -> Network:
        images = sorted({image for example in examples for image in example.images})
        vectors = teachers_vectors(teacher, config, images, choose_device(self.plan.device))
        assert config.image
        projected = config.image.model_copy(update={"width": vectors.shape[1]})
        network = self.untrained(config.model_copy(update={"image": projected}))
        file = checkpoint.with_stem("imitation") if checkpoint else None
        imitate(network, images, vectors, self.imitation_epochs, file)
        return network


def _with_subjects(config: ModelConfig) -> ModelConfig:
    if not isinstance(config.head, LateConfig):
        raise UserError(
            f"Some rows have a `target`, and {config.head.arch} has no head for subjects. "
            "Use --arch late, or take those rows out."
        )
    return config.model_copy(update={"head": config.head.model_copy(update={"subjects": True})})


def _inherited(start: Path, network: Network) -> dict[str, Tensor]:
    """The weights of `start`, less those learned with a part that has been exchanged for another."""
    before, after, weights = _parts(read_config(start)), _parts(network.config), load_file(start / WEIGHTS)
    same = tuple(part for part in before if before[part] == after[part])
    if before == after:
        return weights
    text_only = set(network.judge.head.text_only_parameters() if "text" in same else ())
    heads = {name for name, parameter in network.named_parameters() if parameter in text_only}
    return {name: t for name, t in weights.items() if name.startswith(same) or name in heads}


def _parts(config: ModelConfig) -> dict[str, str | None]:
    image = config.image.name if config.image else None
    return {"text": config.text.name, "image": image, "arch": config.head.arch}


def configure(name: str, arch: str | None, start: Path | None, changes: Sequence[str]) -> ModelConfig:
    """An architecture's defaults, or `start`'s configuration, with changes such as `head.heads=4`."""
    if start:
        fields = read_config(start).model_dump(exclude={"format"})
        if arch and arch != fields["head"]["arch"]:
            fields["head"] = _DEFAULTS[arch].get("head", {}) | {"arch": arch}
    else:
        arch = arch or "late"
        fields = _DEFAULTS[arch] | {"head": _DEFAULTS[arch].get("head", {}) | {"arch": arch}}
    if any(change.startswith("text.name=") for change in changes):  # they came with the encoder that goes
        fields.pop("languages", None)
    for change in changes:
        path, equals, value = change.partition("=")
        if not equals:
            raise UserError(f"--set {change}: expected a name and a value, such as head.heads=4.")
        section, _, field = path.rpartition(".")
        place = fields
        if section:
            place = fields[section] = dict(fields.get(section) or {})
        if field == "name":
            place["revision"] = None
            place.pop("width", None)
        place[field] = value.split(",") if field == "languages" else None if value == "none" else value
    try:
        config = ModelConfig.model_validate(fields | {"name": name})
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise UserError(f"--set: {'; '.join(faults)}. docs/training.md lists the names.") from None
    return config.model_copy(update={"text": pin(config.text), "image": config.image and pin(config.image)})
