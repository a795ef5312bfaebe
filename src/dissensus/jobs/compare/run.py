"""The graded-ratings paper's study, on any data: several methods, trained and scored over several seeds."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Unpack

import numpy as np

from dissensus.core.criteria import Criteria
from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import option
from dissensus.core.options import PathArg, ReadOptions, Source, inputs_of
from dissensus.core.outputs import check_folder
from dissensus.core.progress import log, track
from dissensus.core.ratings import Ratings
from dissensus.jobs.compare.folder import claim, is_study_folder, load_run, run_path, save_run
from dissensus.jobs.compare.lineup import Contender, line_up
from dissensus.jobs.compare.result import Comparison
from dissensus.jobs.compare.study import Run, SplitResult
from dissensus.models.constant import Constant
from dissensus.models.copies import whole_clusters
from dissensus.models.fitting import fit_model, side_inputs, where_texts_are, without_copies
from dissensus.models.method import Ability
from dissensus.models.registry import method_type
from dissensus.reading import as_ratings
from dissensus.render.result import reported
from dissensus.stats.scoring.ceiling import noise_ceiling
from dissensus.stats.splits import split

MAX_SEEDS = 100
_FRACTIONS = (0.5, 0.25, 0.25)
_FEWEST_TEXTS = 20


@dataclass(frozen=True, eq=False)
class _Parts:
    training: Ratings
    validation: Ratings
    test: Ratings

    @cached_property
    def digest(self) -> str:
        return job_digest(self.training, self.validation, self.test)


@reported
def compare(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    validation: "Source | Ratings | Criteria[Ratings] | None" = None,
    test: "Source | Ratings | Criteria[Ratings] | None" = None,
    methods: str | Sequence[str] | None = None,
    encoder: str | Sequence[str] | None = None,
    seeds: int = 5,
    settings: Mapping[str, object] | None = None,
    workspace: PathArg | None = None,
    **options: Unpack[ReadOptions],
) -> Comparison:
    """Train each method on the training part alone, and score it on the test part, once for each seed.

    Args:
        source: The ratings. Each seed splits them anew, 50/25/25 by distinct text or cluster.
        validation: With `test`, a fixed split whose training part is `source`.
        methods: By default `mixture` and those of the paper's six that suit the ratings.
        encoder: For every method; by default each has its own. Of several, only `mixture` reads all.
        settings: `KEY` for every method that has it, or `METHOD.KEY` for one. `encoder` is a key too.
        workspace: A folder that keeps each finished run. Given again, it resumes the study.

    >>> import dissensus, polars as pl
    >>> texts = [f"{word} reply {number}" for number in range(30) for word in ("kind", "rude")]
    >>> ratings = pl.DataFrame({"text": texts, "ratings": [[0, 0, 0], [1, 1, 0]] * 30})
    >>> dissensus.compare(ratings, encoder="none", seeds=1).winners["cross_entropy"]
    'mixture'
    """
    if not 1 <= seeds <= MAX_SEEDS:
        raise DissensusError(f"{option('seeds')} takes 1 to {MAX_SEEDS}, not {seeds}.")
    if (validation is None) != (test is None):
        raise DissensusError(
            f"Give both {option('validation')} and {option('test')} for a fixed split, or neither."
        )
    inputs = inputs_of(options, source, validation, test)
    folder = None if workspace is None else check_folder(workspace, is_study_folder, inputs)

    ratings = _read(source, options)
    contenders = line_up(methods, encoder, settings or {}, ratings)
    given = None
    if validation is not None and test is not None:
        checked = without_copies(_read(validation, options, ratings), "validation", [ratings])
        given = _Parts(
            ratings, checked, without_copies(_read(test, options, ratings), "test", [ratings, checked])
        )
        ratings = ratings.join(given.validation).join(given.test)
    elif (texts := len(np.unique(whole_clusters(ratings.units)))) < _FEWEST_TEXTS:
        raise DissensusError(
            f"Splitting three ways takes at least {_FEWEST_TEXTS} distinct texts or clusters, and there "
            f"are {texts}. "
            f"Add items, or lower {option('min_ratings')}."
        )
    setups = {contender.name: contender.to_dict() for contender in contenders}
    if folder is not None:
        claim(folder)

    results, reused = [], 0
    with track("Training", seeds * len(contenders)) as advance:
        for seed in range(seeds):
            parts = given or _random_parts(ratings, seed)
            runs = {}
            for contender in contenders:
                runs[contender.name], was_kept = _resume_or_run(contender, parts, seed, folder)
                reused += was_kept
                advance(1)
            if given is None or seed == 0:
                ceiling = noise_ceiling(parts.test.counts, ratings.scale)
            sizes = len(parts.training), len(parts.validation)
            constant = Constant.fit(parts.training.counts, ratings.scale)
            results.append(SplitResult(seed, *sizes, parts.test, constant, runs, ceiling))
    if reused:
        log.info(f"Took {reused} of {seeds * len(contenders)} runs from {folder}.")
    for caveat in results[0].ceiling.caveats(*(scorer() for scorer in results[0].scorers.values())):
        warn(caveat)
    named = {"Training": given.training, "Validation": given.validation, "Test": given.test} if given else {}
    return Comparison(ratings, results, setups, named)


def _read(
    source: "Source | Ratings | Criteria[Ratings]", options: ReadOptions, like: Ratings | None = None
) -> Ratings:
    ratings = as_ratings(source, options, like=None if like is None else like.schema, command="compare")
    ratings = ratings.rated(max(1, options.get("min_ratings", 1)))
    if not (ratings.has_text or ratings.units.inputs):
        raise DissensusError(
            f"compare learns from texts, and no rated item has one. {where_texts_are()} Verdicts or features "
            f"will do too: {side_inputs()}."
        )
    return ratings


def _random_parts(ratings: Ratings, seed: int) -> _Parts:
    # In the order of their hashes, so that a file's own order of texts changes nothing.
    order = np.argsort(ratings.units.text_keys, kind="stable")
    parts = split(whole_clusters(ratings.units)[order], _FRACTIONS, seed)
    return _Parts(*(ratings.take(order[part]) for part in parts))


def _resume_or_run(contender: Contender, parts: _Parts, seed: int, folder: Path | None) -> tuple[Run, bool]:
    """The run, and whether the folder already held it."""
    if folder is None:
        return _run(contender, parts, seed, None), False
    path = run_path(folder, parts.digest, contender, seed)
    if kept := load_run(path, parts.test):
        return kept, True
    checkpoints = path.with_suffix(".unfinished")
    run = _run(contender, parts, seed, checkpoints)
    save_run(run, path)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return run, False


def _run(contender: Contender, parts: _Parts, seed: int, checkpoints: Path | None) -> Run:
    def as_read(ratings: Ratings) -> Ratings:
        return (
            ratings
            if contender.inputs
            else replace(ratings, units=replace(ratings.units, features={}, verdicts=()))
        )

    cross_fits = Ability.CROSS_FITTING in method_type(contender.name).abilities
    model = fit_model(
        as_read(parts.training),
        # A method that cross-fits would train on the validation items too, which the others cannot.
        None if cross_fits else as_read(parts.validation),
        method=contender.name,
        encoder=contender.encoders,
        seed=seed,
        settings=contender.settings,
        workspace=checkpoints,
    )
    return Run(model.predict_items(parts.test.units), model.threshold)
