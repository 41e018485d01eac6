"""Cross-validation: the whole recipe is fitted anew without each fold, and judged on it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from models.evaluation.metrics import Scores, score
from models.loading import Runtime, load_classifier
from models.progress import console
from models.training.examples import Example
from models.training.fitting import predict
from models.training.recipe import Recipe
from models.training.teaching import served_answers
from schemas.errors import UserError

# The fold's number, the rows to learn from and the rows to judge, to the probabilities of the latter.
Trial = Callable[[int, list[Example], list[Example]], Sequence[Sequence[float]]]


def cross_validate(examples: Sequence[Example], trial: Trial, folds: Sequence[int] = ()) -> Scores:
    """Scores pooled over `folds`, or over all.

    Rows without a fold are learned from, unless they repeat an image of the fold being judged.
    """
    known = sorted({example.fold for example in examples if example.fold is not None})
    if len(known) < 2 or not set(folds) <= set(known):
        raise UserError(
            f"Cross-validation needs a `fold` column that holds the folds asked for; it has {known}."
        )
    labels: list[int] = []
    probabilities: list[Sequence[float]] = []
    for fold in folds or known:
        judged = [example for example in examples if example.fold == fold]
        unseen = {image for example in judged for image in example.images}
        learned = [e for e in examples if e.fold != fold and unseen.isdisjoint(e.images)]
        probabilities += trial(fold, learned, judged)
        labels += [example.label for example in judged]
    return score(labels, probabilities)


def recipe_trial(recipe: Recipe, validation: Sequence[Example], out: Path, runtime: Runtime) -> Trial:
    """Each fold's model is written under `out`, and judged on the runtime that would serve it.

    `reference` judges it as it was trained, which is quick where its features are in the cache.
    """

    def trial(fold: int, learned: list[Example], judged: list[Example]) -> Sequence[Sequence[float]]:
        console.print(f"Fold {fold}")
        folder = out / f"fold-{fold}"
        network = recipe.train(learned, validation, folder / "checkpoint.pt")
        network.save(folder)
        if runtime == "reference":
            return predict(network, judged, recipe.plan.device).tolist()
        del network  # so that it does not share the memory with its served form
        return served_answers(load_classifier(folder, device=recipe.plan.device), judged)

    return trial
