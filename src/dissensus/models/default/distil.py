"""Let a model on the default encoder label unrated texts, for a quicker tier to learn from."""

import numpy as np

from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.progress import log, showing, track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder, locate
from dissensus.models.default.heads import fit_heads
from dissensus.models.default.kernels import vectors_of
from dissensus.models.default.targets import FOLDS, Targets
from dissensus.models.default.texts import Texts
from dissensus.models.sharing import shared

_TEXTS_AT_ONCE = 4096


def pseudo_labelled(
    ratings: Ratings, corpus: Items, targets: Targets, landmarks: int, components: int, seed: int
) -> tuple[Items, Targets]:
    """The rated items and then the corpus, and targets that hold the teacher's labels too.

    The student's fit without a fold learns from a teacher without that fold, so held-out scores stay honest.
    """
    with_context = ratings.has_context
    corpus = Items(corpus.frame.select("item", "text", "context"))
    corpus = corpus if with_context else corpus.without_context()
    distinct, first = np.unique(corpus.text_keys, return_index=True)
    corpus = corpus.take(np.sort(first[~np.isin(distinct, ratings.units.text_keys)]))
    corpus = corpus.take((corpus.frame["text"] != "").to_numpy())
    if not len(corpus):
        raise DissensusError(
            f"{option('distil')} needs texts that are not among the rated ones, and the corpus has none."
        )
    log.info(f"The default model labels {len(corpus):,} unrated texts.")

    def embed(items: Items) -> Texts:
        return Texts.embed(items, with_context, [Encoder(locate.MINILM)])

    rated = shared("teacher's rated texts", ratings.units.text_keys.tobytes(), lambda: embed(ratings.units))
    teacher = rated.fit_first(targets, landmarks)
    heads = fit_heads(ratings, teacher.held_out, targets.folds, components, seed)
    scorer, parts = teacher.scorer(range(FOLDS + 1)), []
    with track("Labelling", len(corpus)) as advance, showing():
        for batch in corpus.batches(_TEXTS_AT_ONCE):
            parts.append(scorer(batch.frame, vectors_of(embed(batch).embedded[0])))
            advance(len(batch))
    scores = np.concatenate(parts)
    by_fit = np.split(scores[:, :-1], len(heads), axis=1)
    labels = (head(np.column_stack([own, scores[:, -1]])) for head, own in zip(heads, by_fit, strict=True))
    both = Items.concat([Items(ratings.items.select("item", "text", "context")), corpus])
    return both, targets.with_pseudo_labels(labels, ratings.scale, both.text_keys, seed)
