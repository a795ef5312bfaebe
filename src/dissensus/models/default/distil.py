"""Let a slower model label unrated texts, for a quicker one to learn from."""

from collections.abc import Sequence

import numpy as np

from dissensus.core.arrays import Bools
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.progress import log, showing, track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder
from dissensus.models.copies import as_read
from dissensus.models.default.familiarity import Familiarity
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
    teacher, blocks, novelty = TextColumns.fit(rated, targets, landmarks, fits=range(FOLDS + 1))
    combiner, scores, weights = (
        Combiner.fit(blocks, targets) if len(blocks) > 1 else (None, blocks[0].values, None)
    )
    heads = fit_heads(ratings, scores, targets.folds, components, seed, weights)
    familiarity, parts, familiar = Familiarity.fit(novelty, ratings.items["text"]), [], []
    with track("Labelling", len(corpus)) as advance, showing():
        for batch in corpus.batches(_TEXTS_AT_ONCE):
            by_fit, novelty = teacher(embed(batch))
            familiar.append(familiarity.distrust(novelty, batch.frame["text"]) == 0)
            parts.append(by_fit)
            advance(len(batch))
    kept = _worth_learning(np.concatenate(familiar))
    labels = (
        head(columns[kept]) if combiner is None else combiner.mixture(columns[kept], fit, head)
        for fit, (head, columns) in enumerate(
            zip(heads, map(np.concatenate, zip(*parts, strict=True)), strict=True)
        )
    )
    both = Items.concat([rated_items, corpus.take(kept)])
    return both, targets.with_pseudo_labels(labels, ratings.scale, both.text_keys, seed)


def _worth_learning(familiar: Bools) -> Bools:
    """The teacher's labels for unfamiliar texts are guesses, and the student would take such texts for known.

    Where they are most of the corpus, learning them is what it was given for.
    """
    unlike = f"{(~familiar).sum():,} of {len(familiar):,} unrated texts are unlike the rated ones"
    if familiar.mean() < 0.5:
        warn(
            f"{unlike}. The model learns the teacher's guesses for them, and may not mark such texts as "
            "unfamiliar. Its held-out figures say nothing of them: rate some, and evaluate on those."
        )
        return np.ones_like(familiar)
    if not familiar.all():
        log.info(f"{unlike}, and are left out.")
    return familiar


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
