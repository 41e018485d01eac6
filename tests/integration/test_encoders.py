"""Which encoders a model has, and what it takes over from the model that it starts from."""

import torch
import transformers

from harness.tiny import SIZE, tiny_changes, write_image_processing
from models.folder.config import ImageConfig
from models.loading import SHIPPED
from models.network.encoders import ImageEncoder, cell_means
from models.network.network import Network
from models.training import recipe
from models.training.fitting import Plan
from models.training.recipe import Recipe, configure


def with_random_adapters(folder, encoder, *changes):
    config = configure("one", "late", None, [f"text.name={encoder}", "head.subjects=true", *changes])
    network = Network(config)
    network.tune("lora", "frozen", rank=2)
    for parameter in filter(lambda each: each.requires_grad, network.parameters()):
        torch.nn.init.normal_(parameter, std=0.1)
    network.save(folder)
    return folder


def test_another_text_encoder_does_not_inherit_the_languages(tmp_path):
    encoders = tiny_changes(tmp_path)
    config = configure("mine", None, SHIPPED / "accurate", encoders)
    assert config.languages == ("en",)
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
