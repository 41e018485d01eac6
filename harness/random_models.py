"""Model folders with the shipped models' shapes and random weights, made with no network."""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness.tiny import write_image_processing
from models.folder.files import read_config
from models.loading import SHIPPED
from models.samples.written import filled, templates

# What is not given is the library's base size.
_MINI_LM = {"hidden_size": 384, "num_attention_heads": 12, "intermediate_size": 1536, "vocab_size": 250_037}
_XLM_R = {"vocab_size": 250_002, "max_position_embeddings": 514}
_DINO_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}
_SHAPES = {
    "fast": (("bert", _MINI_LM), ("dinov2", _DINO_SMALL)),
    "accurate": (("xlm-roberta", _XLM_R), ("siglip_vision_model", {})),
}


def written_texts() -> Iterator[str]:
    """The written posts, in all their languages, for ever. Half are doubled, to be as long as tweets."""
    dice, rows = random.Random(0), templates("brands", "everyday", "rivals", "service", "support")
    while True:
        neighbours = rows[(start := dice.randrange(len(rows))) : start + dice.randint(1, 2)]
        yield " ".join(str(next(filled(row, dice))["text"]) for row in neighbours)


def build_random_model(parent: Path, name: str) -> Path:
    import torch
    import transformers

    from models.network.network import Network

    torch.manual_seed(0)
    text, image = parent / f"{name}-text", parent / f"{name}-image"
    for folder, (kind, shape) in zip((text, image), _SHAPES[name], strict=True):
        config = transformers.AutoConfig.for_model(kind, **shape)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    _build_tokenizer(text)
    write_image_processing(image)
    shipped = read_config(SHIPPED / name)
    encoders = {
        side: getattr(shipped, side).model_copy(update={"name": str(folder), "revision": None})
        for side, folder in (("text", text), ("image", image))
    }
    network = Network(shipped.model_copy(update=encoders))
    for parameter in network.judge.parameters():
        torch.nn.init.normal_(parameter, std=0.05)
    network.save(parent / name)
    return parent / name


def _build_tokenizer(folder: Path) -> None:
    """A unigram one, as the shipped models have, that cuts these texts into about as many tokens."""
    import transformers
    from tokenizers import SentencePieceUnigramTokenizer, processors

    unigram, special = SentencePieceUnigramTokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
    unigram.train_from_iterator(islice(written_texts(), 5000), 8000, False, special, unk_token="<unk>")
    unigram.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), trim_offsets=False)
    folder.mkdir(exist_ok=True)
    unigram.save(file := str(folder / "tokenizer.json"))
    transformers.PreTrainedTokenizerFast(tokenizer_file=file, pad_token="<pad>").save_pretrained(folder)
