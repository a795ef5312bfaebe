"""Which items were not drawn apart from each other: those of one cluster, or that answer one prompt."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.items import Items
from dissensus.stats.variance import codes, summed

# Fewer contexts than this are settings of the study, such as its instructions, and no sample of prompts.
_FEWEST_CONTEXTS = 30
# Likewise for a column that might name clusters, such as a language.
_FEWEST_CLUSTERS = 8
_PLAINLY = 4
_WIDENING_THAT_MATTERS = 1.15


def groups_of(items: Items) -> tuple[pl.Series | None, Ints]:
    """The groups' names, with numbers in their own order, and each item's place among them."""
    if items.design.group is None:
        return None, np.zeros(len(items), int)
    parts = items.design.group.cast(pl.String).fill_null("(blank)").alias("group")
    in_order = pl.col("group").cast(pl.Float64, strict=False), "group"
    names = parts.unique().to_frame().sort(*in_order, nulls_last=True).to_series()
    return names, parts.replace_strict(names, range(len(names)), return_dtype=pl.Int64).to_numpy()


def clusters_of(items: Items) -> tuple[Ints, str | None]:
    """A number for each item's cluster or else its prompt, and what showed it; None where none is shared."""
    if items.design.cluster is None:
        return _shared_prompts(items)
    clusters = _numbered(items.design.cluster)
    return clusters, "cluster" if clusters.max() + 1 < len(items) else None


def separate_draws(items: Items) -> Ints:
    """A number for each item, equal within a cluster or among copies of a text.

    Where no cluster is named, it is equal for a prompt's items across groups or pairs, if that joins more.
    """
    found = [codes(items.clusters)]
    if items.design.cluster is None and items.design.columns.keys() & {"group", "first"}:
        found.append(_shared_prompts(items)[0])
        if items.design.is_paired and items.frame["item"].n_unique() >= _FEWEST_CONTEXTS:
            found.append(_numbered(items.frame["item"]))
    return min(found, key=np.max)


def possible_clusters(items: Items) -> Iterator[tuple[str, Ints]]:
    """By name, the unused columns whose values are many, repeat, and are no measurements."""
    for column in items.spare:
        values = column.drop_nulls()
        repeats = _FEWEST_CLUSTERS <= values.n_unique() <= len(values) / 1.5
        if repeats and not values.str.contains(r"^-?\d*\.\d*[1-9]").any():
            yield column.name, _numbered(column)


def shared_in_ids(items: Items) -> Iterator[Ints]:
    """What may be a prompt's part of ids such as `17-gpt`, where no column names the systems."""
    for pattern in (r"^([^\W_]+)[\W_]", r"[\W_]([^\W_]+)$"):
        parts = items.frame["item"].str.extract(pattern)
        if _FEWEST_CONTEXTS <= parts.n_unique() <= len(parts) / 1.5:
            yield _numbered(parts)


def unused_clustering(items: Items, widening: Callable[[Ints], float]) -> tuple[str, float] | None:
    """The unused column that would widen the intervals most, and how many times, if that matters."""
    if items.design.cluster is not None:
        return None
    found = ((name, widening(clusters)) for name, clusters in possible_clusters(items))
    return max(
        (each for each in found if each[1] >= _WIDENING_THAT_MATTERS), key=lambda each: each[1], default=None
    )


def design_effect(residuals: Floats, groups: Ints, known: Ints, possible: Ints) -> float:
    """How many times the variance of groups' means would grow, had the items come in `possible` clusters.

    It is 1 unless that is plainly beyond chance. `residuals` has a row an item and a column an outcome.
    """
    if len(np.unique(possible)) < _FEWEST_CLUSTERS:
        return 1.0
    count = int(groups.max()) + 1
    wholes = codes(possible * count + groups)
    parts = codes(wholes * (int(known.max()) + 1) + known)
    by_part, owners = summed(residuals, parts), wholes[np.unique(parts, return_index=True)[1]]
    squares = (by_part**2).sum(axis=1)
    excess = (summed(by_part, owners) ** 2).sum() - squares.sum()
    by_chance = np.sqrt(max(2 * ((summed(squares, owners) ** 2).sum() - squares @ squares), 1e-12))
    return float(1 + excess / squares.sum()) if excess > _PLAINLY * by_chance else 1.0


def _numbered(labels: pl.Series) -> Ints:
    """An item without a label is alone."""
    ranks = labels.rank("dense").fill_null(0).to_numpy().astype(int)
    return codes(np.where(ranks > 0, ranks, -np.arange(len(labels))))


def _shared_prompts(items: Items) -> tuple[Ints, str | None]:
    """Groups share a prompt through an id, an id less the group's name (`17-gpt`), a text or a context.

    Within a group only a context is shared: copies of a text are separate draws. Pairing items that have
    nothing in common does no harm, since their correlation is estimated.
    """
    part = pl.lit("") if items.design.group is None else items.design.group.cast(pl.String).fill_null("")
    frame = items.frame.select("item", "text", "context", part=part)
    keys = {"context": frame["context"]}
    if items.design.group is not None:
        keys = {"id": frame["item"], **keys, "text": frame["text"]}
        for strip in (pl.col("item").str.strip_suffix, pl.col("item").str.strip_prefix):
            rest = frame.select(strip(pl.col("part"))).to_series()
            if (rest != frame["item"]).all():
                keys["id, less the group's name"] = rest

    best: Ints = np.arange(len(items))
    basis = None
    for name, key in keys.items():
        if key.n_unique() in (1, len(key)):
            continue
        shared = key != ""
        if name != "context" or key.n_unique() < _FEWEST_CONTEXTS:
            shared &= pl.DataFrame({"key": key, "part": frame["part"]}).is_unique()
        prompts = _numbered(key.set(~shared, None))
        if prompts.max() < best.max():
            best, basis = prompts, name
    return best, basis
