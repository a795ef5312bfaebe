"""Let a slower model label unrated texts, for a quicker one to learn from."""

from collections.abc import Sequence

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.progress import log, showing, track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder
from dissensus.models.copies import as_read
from dissensus.models.default.heads import Combiner, fit_heads
from dissensus.models.default.targets import FOLDS, Targets
from dissensus.models.default.texts import TextColumns, Texts
from dissensus.models.sharing import shared

_TEXTS_AT_ONCE = 4096


def pseudo_labelled(
    ratings: Ratings,
    corpus: Items,
    teachers: Sequence[Encoder],
    targets: Targets,
    landmarks: int,
    components: int,
    seed: int,
) -> tuple[Items, Targets]:
    """The rated items and then the corpus, and targets that hold the teacher's labels too.

    The student's fit without a fold learns from a teacher without that fold, so held-out scores stay honest.
    """
    rated_items = Items(ratings.items.select("item", "text", "context"), design=ratings.units.design)
    corpus = _unrated(corpus, ratings)
    log.info(f"The teacher labels {len(corpus):,} unrated texts.")

    def embed(items: Items) -> Texts:
        return Texts.embed(items, ratings.has_context, teachers)

    rated = shared("teacher's rated texts", ratings.units.text_keys.tobytes(), lambda: embed(rated_items))
    teacher, blocks, _ = TextColumns.fit(rated, targets, landmarks, fits=range(FOLDS + 1))
    combiner, scores, weights = (
        Combiner.fit(blocks, targets) if len(blocks) > 1 else (None, blocks[0].values, None)
    )
    heads = fit_heads(ratings, scores, targets.folds, components, seed, weights)
    parts: list[list[Floats]] = []
    with track("Labelling", len(corpus)) as advance, showing():
        for batch in corpus.batches(_TEXTS_AT_ONCE):
            parts.append(teacher(embed(batch))[0])
            advance(len(batch))
    labels = (
        head(columns) if combiner is None else combiner.mixture(columns, fit, head)
        for fit, (head, columns) in enumerate(
            zip(heads, map(np.concatenate, zip(*parts, strict=True)), strict=True)
        )
    )
    both = Items.concat([rated_items, corpus])
    return both, targets.with_pseudo_labels(labels, ratings.scale, both.text_keys, seed)


def _unrated(corpus: Items, ratings: Ratings) -> Items:
    corpus = as_read(Items(corpus.frame.select("item", "text", "context")), ratings.schema)
    distinct, first = np.unique(corpus.text_keys, return_index=True)
    corpus = corpus.take(np.sort(first[~np.isin(distinct, ratings.units.text_keys)]))
    corpus = corpus.take((corpus.frame["text"] != "").to_numpy())
    if not len(corpus):
        raise DissensusError(
            f"{option('distil')} needs texts that are not among the rated ones, and the corpus has none."
        )
    return corpus
