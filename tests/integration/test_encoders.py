"""Which encoders a model has, and what it takes over from the model that it starts from."""

import pytest
import torch
import transformers

from harness.tiny import SIZE, build_text_encoder, tiny_changes, write_image_processing
from harness.toy import toy
from models.classifier import Sample
from models.folder.config import ImageConfig
from models.folder.files import read_config
from models.loading import SHIPPED, load_classifier
from models.network.encoders import ImageEncoder, cell_means
from models.network.network import Network
from models.training import recipe
from models.training.ensemble import ensemble
from models.training.fitting import Plan
from models.training.recipe import Recipe, configure
from schemas.errors import UserError


def with_random_adapters(folder, encoder, *changes):
    config = configure("one", "late", None, [f"text.name={encoder}", "head.subjects=true", *changes])
    network = Network(config)
    network.tune("lora", "frozen", rank=2)
    for parameter in filter(lambda each: each.requires_grad, network.parameters()):
        torch.nn.init.normal_(parameter, std=0.1)
    network.save(folder)
    return folder


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    """Two text-only models, and the one that joins them."""
    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("members")
    first, second = (
        with_random_adapters(root / name, build_text_encoder(root / f"{name}-encoder"), "image=none")
        for name in ("first", "second")
    )
    ensemble(first, second).save(root / "both")
    return first, second, root / "both"


def answers(folder, runtime="reference"):
    samples = [Sample(text, subjects=(("bad",),)) for text in ("love the bad day", "bad", "a good x, bad y")]
    predictions = load_classifier(folder, device="cpu", runtime=runtime).classify(samples)
    return torch.tensor([[each.probabilities, *each.subjects] for each in predictions])


@pytest.mark.parametrize(("runtime", "tolerance"), [("reference", 1e-5), ("auto", 0.05)])
def test_an_ensemble_answers_with_the_mean_of_its_members_logits(members, runtime, tolerance):
    first, second, both = members
    expected = ((answers(first).log() + answers(second).log()) / 2).softmax(2)
    assert (expected - answers(first)).abs().max() > 0.1
    assert torch.allclose(answers(both, runtime), expected, atol=tolerance)


def test_further_training_tunes_both_encoders_of_an_ensemble(members):
    both = members[2]
    plan = Plan(text_tuning="lora", epochs=1, device="cpu")
    after = Recipe(config=read_config(both), plan=plan, start=both).train(list(toy(40))).own_weights()
    before = Network.load(both).own_weights()
    assert after.keys() == before.keys()
    moved = {name.split(".")[1] for name in before if "lora_" in name and not before[name].equal(after[name])}
    assert moved == {"model", "partner"}


def test_dropping_the_partner_keeps_the_first_encoders_adapters(members):
    first, _, both = members
    config = configure("alone", None, both, ["text.partner=none"])
    kept = Recipe(config=config, plan=Plan(), start=both).untrained(config).own_weights()
    adapters = {name: each for name, each in Network.load(first).own_weights().items() if "lora_" in name}
    assert {name for name in kept if name.startswith("text")} == adapters.keys()
    assert all(kept[name].equal(each) for name, each in adapters.items())


def test_a_partner_with_other_tokens_is_refused(members, tmp_path):
    other = build_text_encoder(tmp_path)
    transformers.BertTokenizer(vocab={"[UNK]": 0, "other": 1}).save_pretrained(other)
    with pytest.raises(UserError, match="does not use the tokens"):
        configure("odd", None, members[0], [f"text.partner={other}"])


def test_another_text_encoder_does_not_inherit_the_languages_or_the_partner(tmp_path):
    encoders = tiny_changes(tmp_path)
    config = configure("mine", None, SHIPPED / "accurate", encoders)
    assert (config.languages, config.text.partner) == (("en",), None)
    assert configure("mine", None, SHIPPED / "accurate", ["languages=es", *encoders]).languages == ("es",)


def test_gska_starts_from_the_strongest_adapters_and_leaves_their_head_behind(tmp_path, monkeypatch):
    encoders = tiny_changes(tmp_path)
    strongest = with_random_adapters(tmp_path / "strongest", tmp_path / "text", *encoders)
    start = Network.load(strongest)
    start.judge.temperature.fill_(3)
    start.save(strongest)
    monkeypatch.setattr(recipe, "_STRONGEST", strongest)
    config = configure("gska", "gska", None, encoders)
    weights = Recipe(config=config, plan=Plan()).untrained(config).own_weights()
    assert all(weights[name].equal(each) for name, each in start.own_weights().items() if "lora_" in name)
    assert weights["judge.temperature"].tolist() == [1, 1]


def test_cells_are_averaged_over_the_patches_alone():
    class_token, patches = torch.tensor([99.0]), torch.arange(16.0)
    cells = cell_means(torch.cat([class_token, patches]).view(1, 17, 1), 2)
    assert cells.flatten().tolist() == [2.5, 4.5, 10.5, 12.5]


def test_a_vit_that_was_published_without_its_pooler_sees_the_same_at_every_load(tmp_path):
    config = transformers.ViTConfig(image_size=32, patch_size=16, **SIZE)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    write_image_processing(tmp_path)
    pixels = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    first, second = (ImageEncoder(ImageConfig(name=str(tmp_path), size=32), True)(pixels) for _ in range(2))
    assert torch.equal(first, second)
