"""Which items answer the same prompt, and so were not drawn apart from each other."""

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.items import Items

# Fewer contexts than this are settings of the study, such as its instructions, and no sample of prompts.
_FEWEST_CONTEXTS = 30


def shared_prompts(items: Items) -> tuple[Ints, str | None]:
    """A number for each item's prompt, and what showed it; None where no two items share one.

    Groups share a prompt through an id, an id that differs only by the group's name (`17-gpt`, `17-llama`),
    a text or a context. Within a group only a context is shared: copies of a text are separate draws. Pairing
    items that have nothing in common does no harm, since their correlation is estimated.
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

    best, basis = np.arange(len(items)), None
    for name, key in keys.items():
        if key.n_unique() in (1, len(key)):
            continue
        shared = key != ""
        if name != "context" or key.n_unique() < _FEWEST_CONTEXTS:
            shared &= pl.DataFrame({"key": key, "part": frame["part"]}).is_unique()
        codes = np.where(shared.to_numpy(), key.rank("dense").to_numpy().astype(int), -np.arange(len(items)))
        prompts = np.unique(codes, return_inverse=True)[1]
        if prompts.max() < best.max():
            best, basis = prompts, name
    return best, basis
