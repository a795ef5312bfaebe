"""From two models and a file of texts to a survey."""

from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.models.model import Model, load
from dissensus.reading import iter_items
from dissensus.workflows.survey.store import Pair, Survey, refuse_existing

# Bars are labelled in whole percents, so a smaller gap cannot be seen.
_VISIBLE_GAP = 0.01


def create_survey(
    folders: tuple[PathArg, PathArg],
    source: Source,
    output: PathArg,
    *,
    count: int,
    question: str,
    seed: int,
    reading: ReadOptions,
) -> Survey:
    """Draw `count` distinct texts and store both models' distributions, so that serving needs no model."""
    refuse_existing(output)
    first, second = models = [load(folder) for folder in folders]
    names = _names(folders, models)
    if first.scale.levels != second.scale.levels:
        raise DissensusError(
            f"The two models have different scales: {first.scale} and {second.scale}. Train both on the "
            "same ratings."
        )
    items = _draw(iter_items(source, reading, like=first.schema), count, seed)
    shares = [_shares(model, name, items) for model, name in zip(models, names, strict=True)]

    if items.height < count:
        warn(f"There are only {items.height} distinct texts, so the survey has that many and not {count}.")
    marks = Items(items).groups
    if seen := (np.isin(marks, first.trained_on) | np.isin(marks, second.trained_on)).sum():
        warn(f"A model was trained on {seen} of the {items.height} texts. Unseen texts make a fairer test.")
    if alike := (np.abs(shares[0] - shares[1]).max(axis=1) < _VISIBLE_GAP).sum():
        warn(f"For {alike} of the {items.height} texts the two models' bars will look the same.")

    pairs = [
        Pair(item, text, context, ours.tolist(), theirs.tolist())
        for (item, text, context), ours, theirs in zip(items.iter_rows(), *shares, strict=True)
    ]
    return Survey.create(output, names, first.scale.levels, pairs, question)


def _names(folders: tuple[PathArg, PathArg], models: list[Model]) -> list[str]:
    paths = [Path(folder).resolve() for folder in folders]
    if paths[0] == paths[1]:
        raise DissensusError(f"Both models are {folders[0]}. Name two different ones.")
    labels = [path.name for path in paths] if paths[0].name != paths[1].name else list(map(str, folders))
    return [
        label if label == model.method.name else f"{label} ({model.method.name})"
        for label, model in zip(labels, models, strict=True)
    ]


def _draw(batches: Iterable[Items], count: int, seed: int) -> pl.DataFrame:
    """Keep the texts with the lowest seeded hashes: an even draw, in one pass, whatever the rows' order."""
    drawn = pl.DataFrame(
        schema={"item": pl.String, "text": pl.String, "context": pl.String, "lot": pl.Binary}
    )
    for batch in batches:
        items = batch.frame.select("item", "text", "context").filter(pl.col("text").str.strip_chars() != "")
        lots = [blake2b(f"{seed}:{mark}".encode(), digest_size=8).digest() for mark in Items(items).groups]
        entered = pl.concat([drawn, items.with_columns(pl.Series("lot", lots, dtype=pl.Binary))])
        drawn = entered.unique("lot", keep="first", maintain_order=True).sort("lot").head(count)
    if drawn.is_empty():
        raise DissensusError("There are no texts to show. Name the column that holds them with --text.")
    return drawn.drop("lot")


def _shares(model: Model, name: str, items: pl.DataFrame) -> Floats:
    shares = model.predict_items(Items(items)).shares
    if shares is None:
        raise DissensusError(
            f"The model {name} predicts no distribution, so it has no bars to show. Use a method that does, "
            "such as mixture, majority or soft."
        )
    return shares
