"""`moodstream train`"""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from schemas.errors import UserError

app = typer.Typer()

Tuning = Literal["frozen", "lora", "full"]


@app.command()
def train(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Labelled files, or MVSA's folder.")],
    arch: Annotated[
        Literal["late", "ffbt", "gska"] | None, typer.Option(help="Default: late, or that of --from.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The model folder to write. Its name names the model.")] = Path(
        "model"
    ),
    start: Annotated[str | None, typer.Option("--from", help="A model to start from.")] = None,
    teacher: Annotated[
        str | None, typer.Option(help="A model whose answers are blended into the labels.")
    ] = None,
    imitate: Annotated[
        str | None, typer.Option(help="A larger image encoder, whose vectors this one first learns to give.")
    ] = None,
    imitation_epochs: Annotated[int, typer.Option(min=1)] = 3,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change the model: text.name=..., head.heads=4."),
    ] = None,
    text_tuning: Annotated[Tuning, typer.Option(help="How much of the text encoder learns.")] = "frozen",
    image_tuning: Annotated[Tuning, typer.Option(help="How much of the image encoder learns.")] = "frozen",
    lora_rank: Annotated[int, typer.Option(min=1, help="Of new adapters.")] = 16,
    frozen_layers: Annotated[int, typer.Option(min=0, help="The lowest layers get no adapters.")] = 0,
    keep_text_head: Annotated[
        bool,
        typer.Option("--keep-text-head", help="Of a late model: leave the head for posts without an image."),
    ] = False,
    epochs: Annotated[int, typer.Option(min=1, help="At most; training stops early on validation.")] = 5,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Default: 16 for ffbt, else 32.")] = None,
    learning_rate: Annotated[float, typer.Option(min=0, help="Of the head.")] = 1e-3,
    encoder_learning_rate: Annotated[
        float | None, typer.Option(min=0, help="Default: 5e-6 with full tuning, 4e-4 with LoRA.")
    ] = None,
    weight_decay: Annotated[float, typer.Option(min=0)] = 0.01,
    class_weighting: Annotated[
        float, typer.Option(min=0, max=1, help="0 weighs rows alike, 1 weighs classes alike.")
    ] = 0.0,
    validation: Annotated[
        Path | None, typer.Option(help="A labelled file to stop early and calibrate on.")
    ] = None,
    validation_share: Annotated[
        float | None, typer.Option(min=0, max=0.5, help="Held out for that. Default: 0.1 with no such file.")
    ] = None,
    patience: Annotated[
        int, typer.Option(min=0, help="Stop after so many epochs with no gain. 0 keeps the last epoch.")
    ] = 2,
    folds: Annotated[
        str | None,
        typer.Option(metavar="all|0,1", help="Cross-validate on the `fold` column, and print pooled scores."),
    ] = None,
    runtime: Annotated[
        Literal["auto", "reference"],
        typer.Option(help="Judges the folds. reference is PyTorch, on the cached features."),
    ] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print those scores as JSON.")] = False,
    seed: int = 0,
    numbering: Annotated[str | None, typer.Option(help="What 0,1,2 mean: negative,neutral,positive.")] = None,
) -> None:
    """Train a model on labelled posts. A run that was cut off goes on when repeated."""
    from models.folder.learned import learned_from, write_learned
    from models.loading import load_classifier, locate
    from models.progress import console
    from models.training.fitting import Plan
    from models.training.folds import cross_validate, recipe_trial
    from models.training.recipe import Recipe, configure
    from models.training.teaching import distilled
    from worker.cli.scores import print_scores
    from worker.labels.examples import read_examples
    from worker.settings import Settings

    settings = Settings.read()
    examples = read_examples(files, settings, numbering)
    held = read_examples([validation], settings, numbering) if validation else []
    folder = locate(start) if start else None
    config = configure(out.resolve().name, arch, folder, changes or [])
    if teacher and folds:
        raise UserError(
            "--teacher cannot be used with --folds, whose rows must be judged by their own labels."
        )
    if teacher:
        examples = distilled(load_classifier(teacher, device=settings.model.device), examples)
    if encoder_learning_rate is None:
        encoder_learning_rate = 5e-6 if "full" in (text_tuning, image_tuning) else 4e-4
    plan = Plan(
        text_tuning=text_tuning,
        image_tuning=image_tuning,
        lora_rank=lora_rank,
        frozen_layers=frozen_layers,
        epochs=epochs,
        batch_size=batch_size or (16 if config.head.arch == "ffbt" else 32),
        learning_rate=learning_rate,
        encoder_learning_rate=encoder_learning_rate,
        weight_decay=weight_decay,
        class_weighting=class_weighting,
        patience=patience,
        keep_text_head=keep_text_head,
        seed=seed,
        device=settings.model.device,
    )
    if validation_share is None:
        validation_share = 0 if validation else 0.1
    recipe = Recipe(
        config=config,
        plan=plan,
        start=folder,
        validation_share=validation_share,
        imitate=imitate,
        imitation_epochs=imitation_epochs,
    )
    if folds:
        chosen = [int(fold) for fold in re.findall(r"\d+", folds)]
        trial = recipe_trial(recipe, held, out, runtime)
        print_scores(cross_validate(examples, trial, chosen), config.name, as_json)
        return
    learned = learned_from((example.text for example in examples), folder)
    recipe.train(examples, held, out / "checkpoint.pt").save(out)
    write_learned(out, learned)
    console.print(f"Wrote {out}. Measure it with: moodstream evaluate FILE --model {out.absolute()}")
