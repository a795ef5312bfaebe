"""The demo: audit real ratings, train on most of the words, and predict others that people also rated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dissensus.core.arrays import Bools, Ints
from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_folder, check_folder
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.audit.run import audit
from dissensus.jobs.demo.lexicon import CREDIT, lexicon_ratings
from dissensus.models import store
from dissensus.models.fitting import fit_model
from dissensus.models.model import Model
from dissensus.reading import as_ratings
from dissensus.render.result import to_html
from dissensus.writing import write_table

RULE = "Ten held-out words, at even steps from the lowest predicted variance to the highest"

_SHOWN = 10
# Words that start alike, as the forms of one word do, are held out together.
_STEM_LETTERS = 4
_ONE_STEM_IN = 20
_ABOUT = f"Written by `dissensus demo`.\n{CREDIT}\n"
_FILES = {"about.txt", "ratings.csv", "report.html", "model"}


@dataclass(frozen=True)
class Demo:
    """`phrases` are words that the model never saw, chosen by `RULE`; `observed` has their real ratings."""

    folder: Path
    model: Model
    phrases: Predictions
    observed: Ratings


def demo(output: PathArg = "dissensus-demo", *, encoder: PathArg | None = None) -> Demo:
    """Write `ratings.csv`, its audit `report.html` and a `model` into the folder `output`.

    >>> import dissensus, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     len(dissensus.demo(folder, encoder="none").phrases)
    10
    """
    folder = check_folder(output, _is_demo_folder)
    table = lexicon_ratings()
    ratings = as_ratings(table, {})
    held = _held_out(ratings)
    model = fit_model(ratings.take(~held), encoder=encoder)
    with atomic_folder(folder, _is_demo_folder) as draft:
        (draft / "about.txt").write_text(_ABOUT, encoding="utf-8")
        write_table(table, draft / "ratings.csv")
        (draft / "report.html").write_text(to_html(audit(ratings)), encoding="utf-8")
        model.save(draft / "model")
    unseen = ratings.take(held)
    predicted = model.predict_items(unseen.units)
    shown = _at_even_steps(predicted)
    return Demo(folder, model, predicted.take(shown), unseen.take(shown))


def _held_out(ratings: Ratings) -> Bools:
    stems = ratings.items["text"].str.head(_STEM_LETTERS).rank("dense")
    return (stems % _ONE_STEM_IN == 0).to_numpy()


def _at_even_steps(predicted: Predictions) -> Ints:
    assert predicted.variance is not None
    return np.argsort(predicted.variance)[np.linspace(0, len(predicted) - 1, _SHOWN).astype(int)]


def _is_demo_folder(folder: Path) -> bool:
    return (
        {entry.name for entry in folder.iterdir()} == _FILES
        and (folder / "about.txt").read_bytes().startswith(b"Written by `dissensus demo`")
        and store.is_model_folder(folder / "model")
    )
