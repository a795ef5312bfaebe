"""Which items are copies of each other to a model, which is blind to letter case, spacing and the like."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Hashes
from dissensus.core.items import Items
from dissensus.core.schema import Schema

# In a shorter text, punctuation may be much of what is said. Saved models rely on this, and on `_folded`.
_WORDS_WITHOUT_PUNCTUATION = 4


def known_keys(items: Items, schema: Schema) -> Hashes:
    """What a model keeps in order to know these items again, also where their context is missing."""
    return np.union1d(copy_keys(items, schema), copy_keys(items.without_context(), schema))


def copy_keys(items: Items, schema: Schema) -> Hashes:
    """Equal for copies, in all that a model of this schema reads of a text.

    An item without a text goes by the vectors that the model reads or, failing those, by its id.
    """
    items = as_read(items, schema)
    keys = _folded(items).text_keys
    vectors = {each.name: items.features[each.name] for each in schema.inputs if each.kind == "vector"}
    if not vectors:
        return keys
    return np.where(_by_id(items, schema) | _has_text(items), keys, Items(items.frame, vectors).input_keys)


def are_known(items: Items, schema: Schema, known: Hashes) -> Bools:
    return np.isin(copy_keys(items, schema), known) & can_be_known(items, schema)


def can_be_known(items: Items, schema: Schema) -> Bools:
    """Row numbers say nothing of the items in another file."""
    items = as_read(items, schema)
    return _has_text(items) | ~_by_id(items, schema) | (not items.numbered)


def whole_clusters(items: Items) -> Hashes:
    """`Items.clusters`, with all the spellings of a text together: what no fold or split may part."""
    if not items.has_text:
        return items.clusters
    spelling = (
        pl.col("text", "context")
        .sort_by("text", "context")
        .first()
        .over(pl.lit(pl.Series(_folded(items).text_keys)))
    )
    return Items(items.frame.with_columns(spelling), design=items.design).clusters


def as_read(items: Items, schema: Schema) -> Items:
    unread = {"text": not schema.has_text, "context": not schema.has_context}
    return replace(
        items, frame=items.frame.with_columns(pl.lit("").alias(name) for name in unread if unread[name])
    )


def respelt(items: Items) -> Iterator[Items]:
    """The likeliest other spellings, to try against hashes that were taken of texts as they stood."""
    lower = pl.col("text", "context").str.to_lowercase()
    capitalised = lower.str.head(1).str.to_uppercase() + lower.str.slice(1)
    return (Items(items.frame.with_columns(each)) for each in (lower, capitalised, lower.str.to_uppercase()))


def _has_text(items: Items) -> Bools:
    return (items.frame["text"] != "").to_numpy()


def _by_id(items: Items, schema: Schema) -> Bools:
    vectors = [items.features[each.name].to_numpy() for each in schema.inputs if each.kind == "vector"]
    return np.all([np.ones(len(items), bool), *(~np.isfinite(each).any(axis=1) for each in vectors)], axis=0)


def _folded(items: Items) -> Items:
    def folded(name: str) -> pl.Expr:
        # Accents and invisible characters go, as they do in the default encoder's tokenizer.
        plain = (
            pl.col(name)
            .str.normalize("NFKD")
            .str.to_lowercase()
            .str.replace_all(r"[\u0300-\u036f\p{Cf}]", "")
        )
        words = plain.str.extract_all(r"[^\s\p{P}]+")
        with_marks = plain.str.extract_all(r"[^\s\p{P}]+|\p{P}")
        tokens = pl.when(words.list.len() >= _WORDS_WITHOUT_PUNCTUATION).then(words).otherwise(with_marks)
        return tokens.list.join(" ").alias(name)

    return Items(items.frame.with_columns(folded("text"), folded("context")))
