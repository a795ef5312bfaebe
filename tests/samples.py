"""Small simulated studies whose right answers are known."""

import numpy as np
import polars as pl

from dissensus.core.items import Items
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.encoders.embedded import Embedded

SHARES = {
    "kind": [0.9, 0.1, 0.0, 0.0, 0.0],
    "plain": [0.0, 0.1, 0.8, 0.1, 0.0],
    "cruel": [0.0, 0.0, 0.0, 0.1, 0.9],
    "divisive": [0.5, 0.0, 0.0, 0.0, 0.5],
}
FILLER = ["note", "reply", "post", "remark", "comment", "message", "answer", "letter"]


def study(items=120, panel=5, seed=0):
    """A row a rating on 1..5. One word of each text decides its true shares."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(items):
        word = list(SHARES)[number % len(SHARES)]
        text = f"a {word} {rng.choice(FILLER)} {seed}{number:03d}"
        for rater, step in enumerate(rng.choice(5, panel, p=SHARES[word])):
            rows.append((f"s{seed}-{number}", text, f"r{rater}", int(step) + 1))
    return pl.DataFrame(rows, schema=["item", "text", "rater", "rating"], orient="row")


def ratings_from_counts(counts, texts=None, scale=None):
    counts = np.asarray(counts)
    item, step = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    ids = [str(number) for number in range(len(counts))]
    return Ratings(
        scale or Scale(tuple(range(counts.shape[1]))),
        Items(pl.DataFrame({"item": ids, "text": texts or [f"text {name}" for name in ids], "context": ""})),
        pl.DataFrame({"item": item, "rater": -1, "step": step}).cast(pl.Int32),
    )


def flat_prior(items, levels):
    """Laplace's rule, on a binary scale."""
    return Mixture(np.ones((items, 1)), np.full((items, 1, levels), 2 / levels))


class WordBackend:
    """Stands in for a network: a text's vector says which of the sample study's words it holds."""

    def __init__(self):
        self.encoded = []

    def encode(self, texts, advance):
        self.encoded += texts
        vectors = np.array([[0.1, *(word in text for word in SHARES)] for text in texts], dtype=np.float32)
        return Embedded.of(vectors, None, np.zeros(len(texts), dtype=bool))
