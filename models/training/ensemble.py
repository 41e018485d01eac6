"""Two text-only `late` models as one, which answers with the mean of their logits."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from models.folder.config import Pretrained
from models.folder.files import WEIGHTS, read_config
from models.network.network import Network


def ensemble(first: Path, second: Path) -> Network:
    """Their encoders must use the same tokens. The result has yet to be calibrated."""
    config, other = read_config(first), read_config(second).text
    partner = Pretrained(name=other.name, revision=other.revision)
    network = Network(config.model_copy(update={"text": config.text.model_copy(update={"partner": partner})}))
    ours, theirs = load_file(first / WEIGHTS), load_file(second / WEIGHTS)

    weights = {name: tensor for name, tensor in ours.items() if name.startswith("text.model")}
    for name, tensor in theirs.items():
        if name.startswith("text.model"):
            weights[name.replace("text.model", "text.partner", 1)] = tensor
    # The head for subjects reads two vectors: the text's, then the subject's.
    for head, vectors in (("judge.head.text_alone", 1), ("judge.head.subject", 2))[: 1 + config.subjects]:
        halves = [each[f"{head}.weight"].view(3, vectors, -1) / 2 for each in (ours, theirs)]
        weights[f"{head}.weight"] = torch.cat(halves, 2).flatten(1)
        weights[f"{head}.bias"] = (ours[f"{head}.bias"] + theirs[f"{head}.bias"]) / 2
    network.adopt(weights)
    return network
