"""From two models and a file of texts to a survey."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, about, check_seed, warn
from dissensus.core.items import Items
from dissensus.core.messages import counted, listed, option
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.progress import log
from dissensus.jobs.survey.store import Pair, Survey, refuse_existing
from dissensus.models.model import Model, open_models
from dissensus.reading import chosen_criteria, iter_items

# Bars are labelled in whole percents, so a smaller gap cannot be seen.
_VISIBLE_GAP = 0.01
_OTHER_TEXTS = "A fair test takes other texts, such as those of a test file."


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
    check_seed(seed)
    refuse_existing(output)
    first, second = models = [_one_criterion(folder, reading) for folder in folders]
    names = _names(folders, models)
    if first.scale.levels != second.scale.levels:
        raise DissensusError(
            f"The two models have different scales: {first.scale} and {second.scale}. Train both on the "
            "same ratings."
        )
    if len(criteria := {model.schema.criterion for model in models} - {""}) > 1:
        warn("The two models answer different questions.", f"They are {listed(sorted(criteria))}.")

    # Participants see what the model that reads more sees, and each model reads the file in its own way.
    options = reading.copy()
    options.pop("criteria", None)
    fuller = max(models, key=lambda model: (model.schema.has_text, model.schema.has_context))
    shown = _draw(_unseen(iter_items(source, options, like=fuller.schema), models, fuller), count, seed)
    shares, seen = [], np.zeros(len(shown), dtype=bool)
    for model, name in zip(models, names, strict=True):
        with about(name):
            alike = model.schema == fuller.schema
            items = shown if alike else _find(shown, iter_items(source, options, like=model.schema))
            shares.append(_shares(model, items))
        seen |= model.was_trained_on(items)

    if len(shown) < count:
        warn(f"The survey has {counted(len(shown), 'text')} and not {count}: there are no more to draw.")
    of_all = f"of the {counted(len(shown), 'text')}"
    if seen.any():
        raise DissensusError(f"A model was trained on {seen.sum()} {of_all}. {_OTHER_TEXTS}")
    if same := (np.abs(shares[0] - shares[1]).max(axis=1) < _VISIBLE_GAP).sum():
        warn(f"For {same} {of_all} the two models' bars will look the same.")

    rows = shown.frame.select("item", "text", "context").iter_rows()
    pairs = [
        Pair(item, text, context, ours.tolist(), theirs.tolist())
        for (item, text, context), ours, theirs in zip(rows, *shares, strict=True)
    ]
    ordered = first.scale.ordered and second.scale.ordered
    return Survey.create(output, names, replace(first.scale, ordered=ordered, camps=None), pairs, question)


def _one_criterion(folder: PathArg, reading: ReadOptions) -> Model:
    models = open_models(folder)
    # A model of one unnamed criterion can stand against any criterion of another.
    return models[""] if "" in models else Criteria(chosen_criteria(models, reading)).only("A survey")


def _names(folders: tuple[PathArg, PathArg], models: list[Model]) -> list[str]:
    paths = [Path(folder).resolve() for folder in folders]
    if paths[0] == paths[1]:
        raise DissensusError(f"Both models are {folders[0]}. Name two different ones.")
    labels = [path.name for path in paths] if paths[0].name != paths[1].name else list(map(str, folders))
    return [
        label if label == model.method.name else f"{label} ({model.method.name})"
        for label, model in zip(labels, models, strict=True)
    ]


def _unseen(batches: Iterable[Items], models: list[Model], fuller: Model) -> Iterator[Items]:
    """Without what either model learnt from, and without a context that neither reads."""
    # This reading may lack one model's other inputs.
    by_text = [replace(each, schema=replace(each.schema, inputs=())) for each in models]
    read = left_out = 0
    for batch in batches:
        seen = np.any([each.was_trained_on(batch) for each in by_text], axis=0)
        read, left_out = read + len(batch), left_out + int(seen.sum())
        yield (batch if fuller.schema.has_context else batch.without_context()).take(~seen)
    if left_out == read > 0:
        raise DissensusError(f"A model was trained on every one of these texts. {_OTHER_TEXTS}")
    if left_out:
        log.info(f"Left out {counted(left_out, 'item')} that a model was trained on.")


def _draw(batches: Iterable[Items], count: int, seed: int) -> Items:
    """Keep the texts with the lowest seeded hashes: an even draw, in one pass, whatever the rows' order."""
    drawn: list[Items] = []
    for batch in batches:
        has_text = (batch.frame["text"].str.strip_chars() != "").to_numpy()
        entered = Items.concat([*drawn, batch.take(has_text)])
        lots = b"".join(
            blake2b(f"{seed}:{mark}".encode(), digest_size=8).digest() for mark in entered.text_keys
        )
        drawn = [entered.take(np.unique(np.frombuffer(lots, ">u8"), return_index=True)[1][:count])]
    if not drawn or not len(drawn[0]):
        raise DissensusError(f"There are no texts to show. Name their column with {option('text')}.")
    return drawn[0]


def _find(shown: Items, batches: Iterable[Items]) -> Items:
    """The shown items in another reading of the same files, which may lack their ids or their texts."""
    near = pl.any_horizontal(pl.col(name).is_in(shown.frame[name].to_list()) for name in ("item", "text"))
    found = Items.concat([batch.take(batch.frame.select(near).to_series().to_numpy()) for batch in batches])
    rows = []
    for item, text, context in shown.frame.select("item", "text", "context").iter_rows():
        same_item, same_text = found.frame["item"] == item, found.frame["text"] == text
        fits = (same_text | (same_item & (found.frame["text"] == ""))).to_numpy()
        if not fits.any():
            raise DissensusError(
                "This model reads other texts from the file than the other does. Name the columns for both "
                f"with {option('text')}, and with {option('item')} if a model reads no text."
            )
        rows.append(np.lexsort([found.frame["context"] != context, ~same_item, ~fits])[0])
    return found.take(np.array(rows))


def _shares(model: Model, items: Items) -> Floats:
    model.check_inputs(items)
    shares = model.predict_items(items).shares
    if shares is None:
        raise DissensusError(
            "This model predicts no distribution, so it has no bars to show. Use a method that does, such as "
            "mixture, majority or soft."
        )
    return shares
