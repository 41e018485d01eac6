"""FFBT, GSKA, their ablations and the classical baselines, on MVSA's folds.

    python -m benchmarks.papers MVSA_FOLDER [ROW ...]

Scores are kept in accuracy.json, and a row that is there already is not run again.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from sklearn.base import ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.recorded import record, recorded
from models.evaluation.metrics import Scores
from models.folder.hub import cache_folder
from models.loading import locate
from models.network.device import choose_device
from models.network.encoders import masked_mean
from models.network.network import Network
from models.training.examples import Example, hold_out
from models.training.features import FeatureSource
from models.training.fitting import Plan, fit, predict
from models.training.folds import Trial, cross_validate
from models.training.recipe import Recipe, configure
from worker.labels.examples import read_examples
from worker.settings import Settings

_PLAIN_GSKA = (
    "head.residual=false head.side_loss=0 head.warm_up=0 head.beta=5 "
    "head.width=128 head.heads=8 head.dropout=0.1"
)
# Changes to each head, on `accurate`'s encoders.
ABLATIONS = {
    "ffbt": "",
    "ffbt-text-only": "head.modalities=text",
    "ffbt-image-only": "head.modalities=image",
    "ffbt-no-alignment": "head.align=false",
    "ffbt-concatenation": "head.fusion=concat",
    "ffbt-addition": "head.fusion=add",
    "ffbt-no-contrastive-loss": "head.contrastive=false",
    "ffbt-lambda-0.3": "head.text_share=0.3",
    "ffbt-lambda-0.7": "head.text_share=0.7",
    "ffbt-4-heads": "head.heads=4",
    "ffbt-16-heads": "head.heads=16",
    "gska": "",
    "gska-no-co-attention": "head.alignment=off",
    "gska-no-caption": "head.captioner=none",
    "gska-direct-alignment": "head.alignment=direct",
    "gska-contrastive-loss": "head.loss=contrastive",
    "gska-cross-entropy": "head.loss=cross_entropy",
    "gska-no-side-loss": "head.side_loss=0",
    "gska-plain": _PLAIN_GSKA,
}
# Changes to each architecture's defaults, for the encoders that FFBT's paper names.
ON_RESNET = {
    "ffbt-roberta": "",
    "ffbt-roberta-tuned": "",
    "ffbt-bert": "text.name=google-bert/bert-base-uncased",
    "gska-roberta": "text.name=FacebookAI/roberta-base text.cleaning=social text.max_tokens=96 "
    f"image.name=microsoft/resnet-50 image.fit=crop head.grid=none head.caption_size=none {_PLAIN_GSKA}",
}
BASELINES: dict[str, Callable[[], ClassifierMixin]] = {
    "logistic": lambda: LogisticRegression(C=0.002, max_iter=300),
    "svm": lambda: make_pipeline(
        PCA(256, random_state=0), CalibratedClassifierCV(SVC(), cv=3, ensemble=False)
    ),
    "random-forest": lambda: RandomForestClassifier(100, min_samples_leaf=2, random_state=0),
    "decision-tree": lambda: DecisionTreeClassifier(max_depth=6, min_samples_leaf=10, random_state=0),
}
FROZEN = Plan(epochs=3)
TUNED = Plan(text_tuning="full", image_tuning="full", epochs=2, batch_size=16, encoder_learning_rate=5e-6)


def recipe_of(row: str) -> Recipe:
    arch = row.partition("-")[0]
    if row in ON_RESNET:
        config = configure(row, arch, None, ON_RESNET[row].split())
        return Recipe(config=config, plan=TUNED if row.endswith("tuned") else FROZEN)
    start = locate("accurate")
    config = configure(row, arch, start, ["head.grid=3", *ABLATIONS[row].split()])
    return Recipe(config=config, plan=FROZEN, start=start)


class Study:
    def __init__(self, examples: list[Example]) -> None:
        self.examples = examples
        self.device = choose_device("auto")

    def run(self, row: str) -> Scores:
        if row in BASELINES:
            return cross_validate(self.examples, self._baseline(BASELINES[row]))
        recipe = recipe_of(row)
        return cross_validate(self.examples, self._trial(recipe), [0] if recipe.plan is TUNED else [])

    def _trial(self, recipe: Recipe) -> Trial:
        network = recipe.untrained(recipe.config).to(self.device)
        untrained = network.own_weights()
        source = None if recipe.plan is TUNED else FeatureSource(network, self.examples, self.device)

        def trial(_: int, learned: list[Example], judged: list[Example]) -> list[list[float]]:
            network.adopt(untrained)
            checkpoint = None if source else cache_folder("papers") / f"{recipe.config.name}.pt"
            fit(network, *hold_out(learned, recipe.validation_share), recipe.plan, checkpoint, source)
            return predict(network, judged, source=source).tolist()

        return trial

    def _baseline(self, make: Callable[[], ClassifierMixin]) -> Trial:
        """On RoBERTa's and ResNet-50's frozen features, pooled and joined."""
        network = Network(recipe_of("ffbt-roberta").config).to(self.device)
        source = FeatureSource(network, self.examples, self.device)

        def vectors(examples: list[Example]) -> np.ndarray:
            batches = (source(examples[start : start + 64]) for start in range(0, len(examples), 64))
            rows = [torch.cat([masked_mean(b.text, b.text_mask), b.image.mean(1)], 1) for b in batches]
            return torch.cat(rows).cpu().numpy()

        def trial(_: int, learned: list[Example], judged: list[Example]) -> list[list[float]]:
            model = make_pipeline(StandardScaler(), make()).fit(vectors(learned), [e.label for e in learned])
            return model.predict_proba(vectors(judged)).tolist()

        return trial


def main(mvsa: Path, rows: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    study = Study(read_examples([mvsa / "train.jsonl", mvsa / "dev.jsonl"], Settings.read()))
    for row in rows or [*BASELINES, *ABLATIONS, *ON_RESNET]:
        if row not in recorded():
            record(row, asdict(study.run(row)), "reference")
        print(row, recorded()[row], flush=True)


if __name__ == "__main__":
    typer.run(main)
