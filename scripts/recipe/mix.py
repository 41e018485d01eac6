"""The texts that one stage learns from: a balanced sample of each public set, our own posts, and lessons."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from models.samples import written
from models.samples.written import Row
from models.samples.written.names import brand
from recipe import lessons
from schemas.files.labelled import read_labels
from schemas.records.label import SENTIMENTS, Label

UMSAB = ("ar", "de", "es", "fr", "hi", "it", "pt")
# The most rows of each class, at full scale. The Japanese rows are long, and are reviews.
_CLASS_ROWS = {
    "tweeteval/train": 11_000,
    "english/reviews.train": 1400,
    "english/slang.train": 800,
    "english/reddit.train": 1500,
    "english/brands.train": 400,
    "languages/ru.train": 1900,
    "languages/th.train": 1500,
    "languages/id.train": 1700,
    "languages/tr.train": 1900,
    "languages/zh.train": 1100,
    "languages/ja.train": 700,
}
_TARGET_TEXTS = {"twitter": 9000, "news": 6000, "finance": 6000, "restaurants": 1000}
_RENAMED, _ADDRESSED = 0.2, 0.15  # shares of the texts


@dataclass(frozen=True, slots=True, kw_only=True)
class Mix:
    seed: int
    scale: float = 1.0  # of the large sets
    umsab_repeats: int = 2
    balanced: bool = False  # whether a class that runs short is read twice
    first_hindi_row: int = 0  # in our copy, the labels of the first 920 do not match their texts
    # How often each file of written posts is read, with other names each time.
    written: tuple[tuple[str, int], ...] = (("service", 3), ("everyday", 3), ("brands", 3))
    joined: int = 2000  # pairs of them
    long: int = 600


@cache
def _read(file: Path) -> list[Label]:
    """Some of TweetEval's rows spell a comma or an apostrophe as an escape."""
    escape = re.compile(r"\\u(002c|2019)")
    return [
        replace(row, text=escape.sub(lambda code: chr(int(code[1], 16)), row.text))
        for row in read_labels(file)
    ]


def _some(rows: Sequence, count: float, dice: random.Random) -> list:
    return dice.sample(rows, min(len(rows), round(count)))


def _row(row: Label) -> Row:
    return {"text": row.text, "label": row.label, "target": row.target}


def _by_text(rows: Sequence[Label]) -> dict[str, list[Label]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.text].append(row)
    return grouped


def training_rows(data: Path, mix: Mix) -> Iterator[Row]:
    dice = random.Random(mix.seed)
    yield from _posts(data, mix, dice)
    for name, count in _TARGET_TEXTS.items():
        texts = list(_by_text(_read(data / f"targets/{name}.train.jsonl")).values())
        for rows in _some(texts, count * mix.scale, dice):
            yield from map(_row, _renamed(rows, dice) if dice.random() < _RENAMED else rows)
    own, templates = [], []
    for name, repeats in mix.written:
        for row in written.templates(name):
            own.append(row)
            for _ in range(repeats + 3 * ("{I}" in row["text"]) + bool(row["b"])):
                templates.append(lessons.addressed(row) if name == "service" and dice.random() < 0.5 else row)
    for template in (*templates, *lessons.joined(own, mix.joined, dice)):
        yield from written.filled(template, dice)
    plain = [row for row in own if row["lang"] == "en" and "{" not in row["text"]]
    sentences = {label: [row["text"] for row in plain if row["label"] == label] for label in SENTIMENTS}
    tweets = [row.text for row in _read(data / "tweeteval/train.jsonl") if row.label == "neutral"]
    yield from lessons.emoji_rows([*sentences["neutral"], *tweets[:1000]], 1200, dice)
    yield from lessons.long_rows(sentences, mix.long, dice)


def _posts(data: Path, mix: Mix, dice: random.Random) -> Iterator[Row]:
    """A label toward a subject costs nothing where its text is read anyway."""
    topics = _by_text(_read(data / "targets/topics.train.jsonl"))
    first = {"hi": mix.first_hindi_row}
    posts = [
        row for code in UMSAB for row in _read(data / f"languages/{code}.train.jsonl")[first.get(code, 0) :]
    ]
    posts *= mix.umsab_repeats
    for name, count in _CLASS_ROWS.items():
        rows = _read(data / f"{name}.jsonl")
        for label in SENTIMENTS:
            alike = [row for row in rows if row.label == label]
            posts += _some(alike, count * mix.scale, dice)
            if mix.balanced:
                posts += _some(alike, max(0, count * mix.scale - len(alike)), dice)
    for post in posts:
        yield from map(_row, topics.get(post.text, ()))
        if post.text.startswith("@user") and post.text not in topics:
            yield _row(replace(post, target="@user"))
        elif post.text not in topics and dice.random() < _ADDRESSED:
            name = brand(dice)
            post = replace(post, text=f"{name}{dice.choice([' ', ', ', ': '])}{post.text}")
            yield _row(replace(post, target=name))
        yield _row(post)


def _renamed(rows: list[Label], dice: random.Random) -> list[Label]:
    """With one subject under another name, unless that would change another subject's."""
    old, new = dice.choice(rows).target or "", brand(dice)
    if not old[:1].isupper() or any(old != row.target and old in (row.target or "") for row in rows):
        return rows
    return [
        replace(row, text=row.text.replace(old, new), target=new if row.target == old else row.target)
        for row in rows
    ]


def validation_rows(data: Path) -> Iterator[Row]:
    """A little of every development set, to fit the temperature on."""
    dice = random.Random(0)
    yield from map(_row, _some(_read(data / "tweeteval/dev.jsonl"), 500, dice))
    for file in sorted([*data.glob("languages/*.dev.jsonl"), *data.glob("targets/*.dev.jsonl")]):
        yield from map(_row, _some(_read(file), 60, dice))
