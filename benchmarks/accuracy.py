"""Every accuracy figure of a model, as it is served.

    python -m benchmarks.accuracy MODEL DATA [--everyday FILE] [--no-test]

DATA holds the sets that docs/models.md lists. MVSA's folds need five more models, so that row is read from
accuracy.json, where `scripts/rebuild --folds` writes it.
"""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Annotated

import orjson
import typer

from benchmarks.recorded import recorded
from benchmarks.screenshots import CLEAR, share_read_right
from harness import behaviour
from models.classifier import Classifier, Sample
from models.evaluation.general import language_sets
from models.evaluation.metrics import Scores, score
from models.loading import load_classifier
from models.pixels import decode
from models.training.examples import Example, certain
from models.training.teaching import served_answers
from schemas.files.labelled import read_labels
from schemas.records.label import SENTIMENTS
from schemas.records.prediction import label_of

Figure = tuple[str, str]

UMSAB = ("ar", "de", "es", "fr", "hi", "it", "pt")
OTHERS = ("id", "ja", "ru", "th", "tr", "zh")
SUBJECTS = ("twitter", "news", "finance")


def read(file: Path) -> list[Example]:
    return [
        Example(text=row.text, subject=(row.target,) if row.target else (), target=certain(row.label))
        for row in read_labels(file)
    ]


def scores(model: Classifier, examples: Sequence[Example]) -> Scores:
    return score([example.label for example in examples], served_answers(model, examples))


def mean_f1(name: str, model: Classifier, sets: dict[str, list[Example]]) -> Figure:
    each = {key: scores(model, examples) for key, examples in sets.items()}
    parts = ", ".join(f"{key} {found.macro_f1.value:.1f}" for key, found in each.items())
    f1 = mean(found.macro_f1.value for found in each.values())
    error = mean(found.calibration_error for found in each.values())
    return f"{name}, mean macro F1", f"{f1:.1f} ({parts}); mean calibration error {error:.3f}"


def development(model: Classifier, data: Path) -> Iterator[Figure]:
    tweets = read(data / "tweeteval/dev.jsonl")
    yield "TweetEval dev, macro recall", str(scores(model, tweets).macro_recall)
    balanced = [e for label in range(3) for e in [e for e in tweets if e.label == label][:300]]
    languages = {code: read(data / f"languages/{code}.dev.jsonl") for code in (*UMSAB, *OTHERS)}
    yield mean_f1("UMSAB dev", model, {"en": balanced} | {code: languages[code] for code in UMSAB})
    yield mean_f1("six more languages, dev", model, {code: languages[code] for code in OTHERS})
    yield mean_f1("subjects, dev", model, {n: read(data / f"targets/{n}.dev.jsonl") for n in SUBJECTS})
    yield (
        "24 plain Dutch posts, model-labelled",
        f"{scores(model, language_sets()['nl']).accuracy.value:.0f}%",
    )
    cases = list(itertools.chain(*behaviour.text_cases().values()))
    yield "made-up opinions, negations, emoji and hashtags", f"{behaviour.share_right(model, cases):.0f}%"
    for name, groups in behaviour.swaps().items():
        yield f"labels that stay when {name} is swapped", f"{behaviour.share_unmoved(model, groups):.1f}%"


def everyday(model: Classifier, file: Path) -> Iterator[Figure]:
    rows = [orjson.loads(line) for line in file.read_bytes().splitlines()]
    answers = model.classify([Sample(row["text"]) for row in rows])
    right = defaultdict(list)
    for row, answer in zip(rows, answers, strict=True):
        right[row["kind"]].append(answer.label == row["label"])
    missed = ", ".join(f"{kind} {sum(each)}/{len(each)}" for kind, each in right.items() if not all(each))
    yield "everyday cases", f"{100 * mean(itertools.chain(*right.values())):.1f}% ({missed})"


def tests(model: Classifier, data: Path) -> Iterator[Figure]:
    tweets = read(data / "tweeteval/test.jsonl")
    found = scores(model, tweets)
    yield (
        "TweetEval test, macro recall",
        f"{found.macro_recall}; calibration error {found.calibration_error:.3f}",
    )

    airlines = read(data / "english/airlines.test.jsonl")
    answers = served_answers(model, airlines)
    found, said = score([e.label for e in airlines], answers), list(map(label_of, answers))
    ours, theirs = Counter(said), Counter(SENTIMENTS[e.label] for e in airlines)
    error = (ours["positive"] - ours["negative"] - theirs["positive"] + theirs["negative"]) / len(airlines)
    yield "airlines, accuracy", f"{found.accuracy}; calibration error {found.calibration_error:.3f}"
    yield "airlines, error in net sentiment", f"{error:+.2f}"


def pictures(model: Classifier, data: Path, name: str) -> Iterator[Figure]:
    if not (spec := model.image_spec):
        return
    rows = read_labels(data / "mvsa_single/dev.jsonl")
    pleasant = [
        decode(Path(row.images[0]).read_bytes(), spec) for row in rows if row.image_label == "positive"
    ][:60]
    complaints = [e for e in read(data / "english/airlines.test.jsonl") if SENTIMENTS[e.label] == "negative"]
    complaints = random.Random(0).sample(complaints, 500)
    alone = served_answers(model, complaints)
    beside = model.classify(
        [Sample(e.text, (pleasant[n % len(pleasant)],)) for n, e in enumerate(complaints)]
    )
    for kind, least in (("clear complaints", CLEAR), ("all complaints that the words alone catch", 0)):
        stay = [
            answer.label == "negative"
            for words, answer in zip(alone, beside, strict=True)
            if label_of(words) == "negative" and words[0] >= least
        ]
        yield (
            f"{kind}, still negative beside a pleasant photograph",
            f"{100 * mean(stay):.1f}% of {len(stay)}",
        )
    share = behaviour.share_staying_neutral(model, behaviour.FACTS * 8, behaviour.other_plain_pictures(64))
    yield "neutral posts that stay neutral beside a plain picture", f"{share:.0f}%"
    tweets = read(data / "tweeteval/test.jsonl")[:1000]
    share = share_read_right(name, tweets, served_answers(model, tweets))
    yield "screenshots of clear tweets that get their words' label", f"{share:.0f}%"


def main(
    model: str,
    data: Path,
    cases: Annotated[
        Path | None, typer.Option("--everyday", help="JSON Lines of text, label and kind.")
    ] = None,
    test: Annotated[bool, typer.Option(help="Leave the test sets out while choosing a model.")] = True,
) -> None:
    classifier = load_classifier(model)
    print(f"| measure | {classifier.version} |\n|---|---|")
    figures = itertools.chain(
        development(classifier, data),
        everyday(classifier, cases) if cases else (),
        tests(classifier, data) if test else (),
        pictures(classifier, data, model) if test else (),
    )
    for name, value in figures:
        print(f"| {name} | {value} |", flush=True)
    if folds := recorded().get(model):
        accuracy = f"{folds['accuracy']} ({folds['accuracy_interval']})"
        how = "in PyTorch" if folds["runtime"] == "reference" else "as served"
        print(f"| MVSA, accuracy on {folds['rows']:,} rows, {how} | {accuracy} |")


if __name__ == "__main__":
    typer.run(main)
