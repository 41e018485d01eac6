"""The training loop."""

import hashlib
import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from models.network.architectures.head import Features, Targets
from models.network.device import choose_device, mixed_precision
from models.network.network import Network, Tuning
from models.progress import console, tracked
from models.training.descent import Checkpoint, Descent
from models.training.examples import Example, certain
from models.training.features import FeatureSource

_SAMPLE_ROWS = 128
_MIN_CALIBRATION_ROWS = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    text_tuning: Tuning = "frozen"
    image_tuning: Tuning = "frozen"
    lora_rank: int = 16
    frozen_layers: int = 0  # the lowest, which get no adapters
    epochs: int = 5
    batch_size: int = 32
    learning_rate: float = 1e-3  # of the head
    encoder_learning_rate: float = 4e-4
    weight_decay: float = 0.01
    class_weighting: float = 0.0  # a class weighs its frequency to the power of minus this
    patience: int = 2  # epochs without a better validation score; 0 keeps the last epoch
    keep_text_head: bool = False  # so that posts without an image are labelled as before
    seed: int = 0
    device: str = "auto"


def fit(
    network: Network,
    examples: Sequence[Example],
    validation: Sequence[Example],
    plan: Plan,
    checkpoint: Path | None = None,
    source: FeatureSource | None = None,
) -> None:
    """Train in place. With `validation`, keep the best epoch and calibrate there.

    A run that was cut off goes on from the `checkpoint` file if its data and plan are the same.
    Runs on the same frozen encoders may share one `source`.
    """
    device = choose_device(plan.device)
    torch.manual_seed(plan.seed)
    network.tune(plan.text_tuning, plan.image_tuning, plan.lora_rank, plan.frozen_layers)
    network.for_training(device)
    examples, validation = _weighted(_pairs(network, examples), plan), _pairs(network, validation)
    source = source or FeatureSource(network, [*examples, *validation], device)
    head = network.judge.head
    head.prepare(_sample(source, examples, device), len(examples))
    posts = _by_post(examples)
    per_epoch = math.ceil(len(posts) / plan.batch_size)
    saved = Checkpoint(checkpoint, _digest(network, examples, plan)) if checkpoint else None
    descent = Descent(network, _groups(network, plan), per_epoch * plan.epochs, saved)
    standing = descent.standing

    for epoch in range(standing.step // per_epoch, plan.epochs):
        if 0 < plan.patience <= standing.stale:
            break
        head.train()  # encoders stay as they serve: no dropout, and batch statistics fixed
        batches = _batches(posts, source, plan, epoch)[standing.step % per_epoch :]
        for batch in tracked(batches, f"Epoch {epoch + 1} of {plan.epochs}"):
            descent.save_if_due()
            head.progress = standing.step / (per_epoch * plan.epochs)
            with mixed_precision(device):
                features = source(batch)
                output = head(features)
            descent.step(head.loss(features, output, _targets(batch, device)))
        head.eval()
        if validation and plan.patience:
            right = _predict(network, source, validation)[:, 0].argmax(1) == _labels(validation)
            score = right.float().mean().item()
            console.print(f"Epoch {epoch + 1} of {plan.epochs}: validation accuracy {100 * score:.1f}")
            standing.record(score, network)
    network.adopt(standing.best)
    _calibrate(network, source, validation)
    descent.finish()


def predict(
    network: Network, examples: Sequence[Example], device: str = "auto", source: FeatureSource | None = None
) -> Tensor:
    """Probabilities [examples, 3] of a network that has just been trained, using its cached features."""
    return judgements(network, examples, device, source)[:, 0]


def judgements(
    network: Network, examples: Sequence[Example], device: str = "auto", source: FeatureSource | None = None
) -> Tensor:
    """Probabilities [examples, 3, 3]: of the post, its text and its image."""
    pairs = _pairs(network, examples)
    source = source or FeatureSource(network, pairs, choose_device(device))
    counts = [len(_pairs(network, [example])) for example in examples]
    return torch.stack([rows.mean(0) for rows in _predict(network, source, pairs).split(counts)])


@torch.no_grad()
def _sample(source: FeatureSource, examples: list[Example], device: torch.device) -> Features:
    """Pairs where there are any, since only they have both modalities."""
    rows = [example for example in examples if example.images] or examples
    with mixed_precision(device):
        return source(random.Random(0).sample(rows, min(len(rows), _SAMPLE_ROWS)))


@torch.no_grad()
def _predict(network: Network, source: FeatureSource, pairs: Sequence[Example]) -> Tensor:
    order = sorted(range(len(pairs)), key=lambda place: source.length(pairs[place]))
    probabilities = torch.empty(len(pairs), 3, 3)
    for places in torch.tensor(order).split(32):
        with mixed_precision(network.judge.temperature.device):
            features = source([pairs[place] for place in places.tolist()])
        probabilities[places] = network.judge(*features).cpu()
    return probabilities


def _calibrate(network: Network, source: FeatureSource, validation: Sequence[Example]) -> None:
    """Temperature scaling, apart for posts without and with an image."""
    candidates = torch.logspace(-0.7, 0.7, 141)
    for with_image in (False, True):
        rows = [example for example in validation if bool(example.images) == with_image]
        if len(rows) >= _MIN_CALIBRATION_ROWS:
            logits = _predict(network, source, rows)[:, 0].clamp_min(1e-12).log()
            targets = torch.tensor([example.target for example in rows])
            losses = torch.stack([F.cross_entropy(logits / each, targets) for each in candidates])
            network.judge.temperature[int(with_image)] *= candidates[losses.argmin()].item()


def _pairs(network: Network, examples: Sequence[Example]) -> list[Example]:
    """A post with several images is several examples that share its weight."""
    pairs = []
    for example in examples:
        images = example.images if network.image else ()
        count = len(images) or 1
        pairs += [
            replace(example, images=images[n : n + 1], weight=example.weight / count) for n in range(count)
        ]
    return pairs


def _weighted(examples: list[Example], plan: Plan) -> list[Example]:
    labels = _labels(examples)
    weights = torch.bincount(labels, minlength=3).clamp_min(1) ** -float(plan.class_weighting)
    by_class = (weights / weights[labels].mean()).tolist()
    return [replace(example, weight=example.weight * by_class[example.label]) for example in examples]


def _labels(examples: Sequence[Example]) -> Tensor:
    return torch.tensor([example.label for example in examples])


def _targets(batch: Sequence[Example], device: torch.device) -> Targets:
    labels = ((e.target, e.text_label, e.image_label if e.images else None) for e in batch)
    rows = [[label if isinstance(label, tuple) else certain(label) for label in row] for row in labels]
    weights = torch.tensor([example.weight for example in batch])
    return Targets(*(torch.tensor(rows) * weights[:, None, None]).to(device).unbind(1))


def _by_post(examples: list[Example]) -> list[list[Example]]:
    """Labels of one post toward different subjects share a pass of the encoder. Repeats stay apart."""
    seen: Counter[object] = Counter()
    posts = defaultdict(list)
    for example in examples:
        seen[question := (example.text, example.images, example.subject)] += 1
        posts[example.text, example.images, seen[question]].append(example)
    return list(posts.values())


def _batches(
    posts: list[list[Example]], source: FeatureSource, plan: Plan, epoch: int
) -> list[list[Example]]:
    """Shuffled, with texts of like length together so that little is padding."""
    shuffler = random.Random(f"{plan.seed} {epoch}")
    ordered = sorted(posts, key=lambda post: source.length(post[0]) + shuffler.uniform(0, 2))
    batches = [
        [example for post in ordered[start : start + plan.batch_size] for example in post]
        for start in range(0, len(ordered), plan.batch_size)
    ]
    shuffler.shuffle(batches)
    return batches


def _groups(network: Network, plan: Plan) -> list[dict[str, Any]]:
    tuned = [p for name, p in network.named_parameters() if p.requires_grad and not name.startswith("judge")]
    kept = set(network.judge.head.text_only_parameters() if plan.keep_text_head else ())
    head = [parameter for parameter in network.judge.parameters() if parameter not in kept]
    return [
        {"params": head, "lr": plan.learning_rate, "weight_decay": plan.weight_decay},
        {"params": tuned, "lr": plan.encoder_learning_rate, "weight_decay": plan.weight_decay},
    ]


def _digest(network: Network, examples: Sequence[Example], plan: Plan) -> str:
    digest = hashlib.sha256(f"{network.config!r} {plan!r}".encode())
    for tensor in network.own_weights().values():
        digest.update(tensor.float().numpy().tobytes())
    for example in examples:
        digest.update(repr(replace(example, images=())).encode() + b"".join(example.images))
    return digest.hexdigest()
