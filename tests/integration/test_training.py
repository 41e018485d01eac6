"""On a toy set whose label shows in a word and in the picture's colour."""

import json
import random
from dataclasses import replace

import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from harness.tiny import build_image_encoder, tiny_changes
from harness.toy import WORDS, accuracy_on, toy
from models.classifier import Sample
from models.evaluation.explanation import weigh
from models.loading import load_classifier
from models.network.network import Network
from models.pixels import decode
from models.runtimes.captions import Captioner
from models.training import descent, fitting
from models.training.examples import Example, certain
from models.training.features import FeatureSource
from models.training.fitting import Plan, predict
from models.training.imitation import teachers_vectors
from models.training.recipe import Recipe, configure
from schemas.errors import UserError
from schemas.records.label import SENTIMENTS
from schemas.records.prediction import label_of
from worker.cli.commands import evaluate, train

QUICK = Plan(epochs=4, patience=4, batch_size=16, learning_rate=1e-2, device="cpu")


EXAMPLES = list(toy(120))


@pytest.fixture
def recipe(tiny_model):
    def make(arch="late", *changes, image="resnet", **plan):
        encoders = tiny_changes(tiny_model.parent / "tiny-encoders", image)
        narrow = [] if arch == "late" else ["head.width=16", "head.heads=2"]
        config = configure("toy", arch, None, [*encoders, *narrow, *changes])
        return Recipe(config=config, plan=replace(QUICK, **plan))

    return make


@pytest.fixture(autouse=True)
def colour_captions(monkeypatch):
    def generate(_, pictures):
        return ["abc"[picture[0, 0].argmax()].encode() for picture in pictures]

    monkeypatch.setattr(Captioner, "_generate", generate)


def served_accuracy(network, folder, runtime="reference"):
    network.save(folder)
    return accuracy_on(load_classifier(folder, device="cpu", runtime=runtime), EXAMPLES)


@pytest.mark.parametrize(("arch", "image"), [("ffbt", "resnet"), ("gska", "resnet"), ("gska", "siglip")])
def test_the_papers_models_learn_and_are_served_by_the_tuned_runtime(recipe, arch, image, tmp_path):
    changes = ["head.captioner=colours"] if arch == "gska" else []
    changes += ["image.size=80"] if image == "siglip" else []  # five patches a side, in three cells
    assert served_accuracy(recipe(arch, *changes, image=image).train(EXAMPLES), tmp_path, "auto") > 0.85


@pytest.mark.parametrize(
    ("arch", "change"),
    [
        *(("ffbt", change) for change in ("modalities=text", "modalities=image", "align=false", "layers=2")),
        *(("ffbt", change) for change in ("fusion=concat", "fusion=add", "contrastive=false")),
        *(("gska", change) for change in ("alignment=off", "alignment=direct", "captioner=none")),
        *(
            ("gska", change)
            for change in (
                "loss=contrastive",
                "loss=cross_entropy",
                "residual=false",
                "warm_up=0",
                "side_loss=0",
            )
        ),
    ],
)
def test_every_ablation_learns(recipe, arch, change, tmp_path):
    changes = ["head.captioner=colours"] if arch == "gska" else []
    assert served_accuracy(recipe(arch, *changes, f"head.{change}").train(EXAMPLES), tmp_path) > 0.75


@pytest.mark.parametrize("reading", [(), ("head.residual=false", "head.warm_up=0", "head.beta=5")])
def test_gska_does_not_give_every_post_the_commonest_label(recipe, reading):
    dice, filler = random.Random(0), "the day " * 12
    labels = dice.choices(SENTIMENTS, [1, 1, 8], k=300)
    rows = [Example(text=filler + WORDS[label], target=certain(label)) for label in labels]
    network = replace(recipe("gska", "head.captioner=none", *reading), validation_share=0).train(rows)
    rare = [row for row in rows if row.label != 2]
    assert (predict(network, rare, "cpu").argmax(1) != 2).all()


@pytest.mark.parametrize(("tuning", "image"), [("lora", "resnet"), ("lora", "siglip"), ("full", "resnet")])
def test_tuned_encoders_are_saved_with_the_model(recipe, tuning, image, tmp_path):
    network = recipe(image=image, text_tuning=tuning, image_tuning=tuning).train(EXAMPLES)
    assert {name.partition(".")[0] for name in network.own_weights()} == {"text", "image", "judge"}
    trained = predict(network, EXAMPLES[:6], "cpu")
    assert served_accuracy(network, tmp_path) > 0.85
    assert torch.allclose(predict(type(network).load(tmp_path), EXAMPLES[:6], "cpu"), trained, atol=0.02)


def test_a_run_that_was_cut_off_ends_with_the_weights_of_one_that_was_not(recipe, tmp_path, monkeypatch):
    whole = recipe(text_tuning="lora").train(EXAMPLES).own_weights()
    calls, features = [], FeatureSource.__call__

    def counted(source, batch):
        calls.append(batch)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return features(source, batch)

    monkeypatch.setattr(descent, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(FeatureSource, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        recipe(text_tuning="lora").train(EXAMPLES, checkpoint=tmp_path / "run.pt")
    resumed = recipe(text_tuning="lora").train(EXAMPLES, checkpoint=tmp_path / "run.pt").own_weights()
    assert len(calls) < 45
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


@pytest.fixture
def imitating(recipe, tiny_model, tmp_path, monkeypatch):
    teacher = recipe(image="siglip").config.image.name
    monkeypatch.setenv("MOODSTREAM_CACHE", str(tmp_path / "cache"))
    return replace(recipe(), imitate=teacher, imitation_epochs=6, validation_share=0)


def test_an_image_encoder_learns_its_teachers_vectors_and_is_served_with_them(imitating, tmp_path):
    seen, unseen = ([image for e in part for image in e.images] for part in (EXAMPLES[:90], EXAMPLES[90:]))
    network = imitating.train(EXAMPLES[:90])
    assert served_accuracy(network, tmp_path, "auto") > 0.85
    wanted = teachers_vectors(imitating.imitate, imitating.config, seen + unseen, torch.device("cpu"))
    pixels = torch.stack([torch.tensor(decode(image, network.config.image.spec)) for image in unseen])
    given = Network.load(tmp_path).image(pixels)[:, 0]
    assert torch.cosine_similarity(given, wanted[len(seen) :]).mean() > 0.8


def test_imitation_that_was_cut_off_goes_on_and_is_then_not_repeated(imitating, tmp_path, monkeypatch):
    steps, step = [], descent.Descent.step

    def counted(self, loss):
        steps.append(self.standing.step)
        if len(steps) == 10:
            raise KeyboardInterrupt
        step(self, loss)

    monkeypatch.setattr(descent, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(descent.Descent, "step", counted)
    with pytest.raises(KeyboardInterrupt):
        imitating.train(EXAMPLES, checkpoint=tmp_path / "run.pt")
    resumed = imitating.train(EXAMPLES, checkpoint=tmp_path / "run.pt").own_weights()
    assert steps[9:12] == [9, 9, 10] and steps.count(0) == 2  # the other first step is the head's
    again = imitating.train(EXAMPLES).own_weights()
    assert steps.count(0) == 3
    assert all(torch.equal(again[name], resumed[name]) for name in again)


def test_imitation_without_pictures_is_refused(imitating):
    with pytest.raises(UserError, match="rows with pictures"):
        imitating.train([replace(example, images=()) for example in EXAMPLES])


def test_adapters_are_not_carried_over_to_another_encoder_of_the_same_shape(recipe, tmp_path):
    first = recipe(text_tuning="lora", image_tuning="lora", epochs=1).train(EXAMPLES)
    first.save(tmp_path / "first")
    changes = [f"image.name={build_image_encoder(tmp_path / 'other')}"]
    config = configure("second", None, tmp_path / "first", changes)
    plan = replace(QUICK, epochs=1, keep_text_head=True)
    second = Recipe(config=config, plan=plan, start=tmp_path / "first").train(EXAMPLES)
    assert {name.partition(".")[0] for name in second.own_weights()} == {"text", "judge"}
    assert torch.equal(first.judge.head.text_alone.weight, second.judge.head.text_alone.weight)
    assert not torch.equal(first.judge.head.image_scale.mean, second.judge.head.image_scale.mean)


def test_an_explanation_points_at_the_word_that_decided(recipe, tmp_path):
    texts = [
        Example(text=f"{n} day {word}", target=certain(label))
        for n in range(30)
        for word, label in (("love", "positive"), ("hate", "negative"), ("", "neutral"))
    ]
    recipe().train(texts).save(tmp_path)
    evidence = weigh(load_classifier(tmp_path, runtime="reference"), Sample("7 day love"))
    assert max(evidence.words, key=lambda word: word[1])[0] == "love"


def test_an_unknown_setting_is_named(recipe):
    with pytest.raises(UserError, match=r"head\.ffbt\.depth"):
        recipe("ffbt", "head.depth=2")


@pytest.fixture
def labelled_file(tmp_path):
    rows = []
    for number, example in enumerate(EXAMPLES):
        row = {
            "id": str(number),
            "text": example.text,
            "label": SENTIMENTS[example.label],
            "fold": example.fold,
        }
        for data in example.images:
            row["image"] = f"{number}.png"
            (tmp_path / row["image"]).write_bytes(data)
        rows.append(json.dumps(row))
    (tmp_path / "toy.jsonl").write_text("\n".join(rows))
    return tmp_path / "toy.jsonl"


def run(command, *arguments):
    return CliRunner().invoke(command.app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_train_then_evaluate_with_a_report(labelled_file, tiny_model, tmp_path):
    options = [f"--set={change}" for change in tiny_changes(tiny_model.parent / "tiny-encoders")]
    options += ["--learning-rate=0.02", "--batch-size=8", "--out", tmp_path / "mine"]
    run(train, labelled_file, *options)
    report = tmp_path / "report.png"
    scores = json.loads(
        run(evaluate, labelled_file, "--model", tmp_path / "mine", "--json", "--report", report)
    )
    assert scores["model"].startswith("mine-")
    assert scores["accuracy"]["value"] > 85
    with Image.open(report) as chart:
        assert chart.width > 1000
    served, reference = (
        json.loads(run(train, labelled_file, *options, "--folds=1", "--json", f"--runtime={runtime}"))
        for runtime in ("auto", "reference")
    )
    assert served["rows"] == reference["rows"] == 60
    assert served["accuracy"]["value"] == pytest.approx(reference["accuracy"]["value"], abs=5)


def test_bad_rows_are_reported_by_line_before_any_training(labelled_file, tmp_path):
    (tmp_path / "2.png").write_text("<html>")
    (tmp_path / "5.png").unlink()
    with pytest.raises(UserError, match=r"(?s)line 3: .*not a JPEG.*line 6: .*No such file"):
        run(train, labelled_file, "--out", tmp_path / "mine")
    assert not (tmp_path / "mine").exists()


def toward_two(count):
    """Each name has a word of feeling beside it, and the two disagree."""
    for number in range(count):
        first, second = SENTIMENTS[::2] if number % 2 else SENTIMENTS[::-2]
        text = f"x {WORDS[first]} {number % 7} y {WORDS[second]}"
        yield Example(text=text, subject=(WORDS[first],), target=certain(first))
        yield Example(text=text, subject=(WORDS[second],), target=certain(second))


@pytest.mark.parametrize(("tuning", "runtime"), [("frozen", "reference"), ("lora", "auto")])
def test_rows_with_a_target_teach_a_head_for_subjects(recipe, tuning, runtime, tmp_path):
    recipe(text_tuning=tuning, lora_rank=4).train([*EXAMPLES, *toward_two(40)]).save(tmp_path)
    classifier = load_classifier(tmp_path, device="cpu", runtime=runtime)
    text, subjects = "x love good y hate bad", (("hate bad",), ("love good",), ("absent",))
    asked, plain = classifier.classify([Sample(text, subjects=subjects), Sample(text)])
    assert classifier.judges_subjects
    assert list(map(label_of, asked.subjects[:2])) == ["negative", "positive"]
    assert asked.subjects[2] == asked.probabilities == pytest.approx(plain.probabilities, abs=1e-4)


def test_an_architecture_with_no_head_for_subjects_refuses_them(recipe):
    with pytest.raises(UserError, match="no head for subjects"):
        recipe("ffbt").train(list(toward_two(10)))


def test_words_in_a_picture_decide_unless_the_posts_own_are_clear(recipe, tmp_path):
    texts = [replace(example, images=()) for example in EXAMPLES if example.text]
    recipe("late", "image=none", epochs=20, patience=0, learning_rate=0.05).train(texts).save(tmp_path)
    classifier = load_classifier(tmp_path, device="cpu", runtime="reference")
    shouting = "hate bad " * 9
    silent, clear = classifier.classify(
        [Sample(own, picture_text=shouting) for own in ("the day", "love good")]
    )
    assert (silent.label, silent.text_label, clear.label) == ("negative", "neutral", "positive")


def test_a_checkpoint_of_other_starting_weights_is_not_resumed(recipe):
    config = recipe().config
    networks = [Network(config) for _ in range(2)]
    assert len({fitting._digest(network, EXAMPLES, QUICK) for network in networks}) == 2
