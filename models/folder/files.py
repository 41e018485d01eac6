"""The model folder: `model.json`, and our own weights in `weights.safetensors`. No torch."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pydantic import ValidationError

from models.folder.config import ModelConfig
from schemas.errors import UserError

CONFIG = "model.json"
WEIGHTS = "weights.safetensors"


def read_config(folder: Path) -> ModelConfig:
    try:
        return ModelConfig.model_validate_json((folder / CONFIG).read_bytes())
    except (OSError, ValidationError) as error:
        raise UserError(f"{folder} is not a model folder that this version can read: {error}") from error


def write_config(folder: Path, config: ModelConfig) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG).write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def version_of(folder: Path) -> str:
    """The model's name and a digest of what decides its answers."""
    config = read_config(folder)
    digest = hashlib.sha256((folder / CONFIG).read_bytes())
    try:
        digest.update((folder / WEIGHTS).read_bytes())
    except OSError as error:
        raise UserError(f"{folder} has no readable {WEIGHTS}: {error.strerror}") from error
    return f"{config.name}-{digest.hexdigest()[:8]}"


def part_digest(config: ModelConfig, part: str, weights: Mapping[str, NDArray[Any]]) -> str:
    """Identifies the `text` encoder, `image` encoder or `judge`, whose caches models can share."""
    described = config.model_dump_json(exclude={"name"}) if part == "judge" else repr(getattr(config, part))
    cells = f"in {config.grid} cells" if part == "image" and config.grid else None
    pooled = "by subject" if part == "text" and config.subjects else cells or config.pooled
    digest = hashlib.sha256(f"{described} {pooled}".encode())
    for name in sorted(weights):
        if name.startswith(part):
            digest.update(weights[name].astype("float32").tobytes())
    return f"{part}-{digest.hexdigest()[:16]}"
