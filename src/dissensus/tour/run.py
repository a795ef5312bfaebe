"""The demo: audit real ratings, train on them, and predict some phrases that nobody rated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_folder, check_folder
from dissensus.core.predictions import Predictions
from dissensus.models import store
from dissensus.models.model import Model
from dissensus.reading import read
from dissensus.report.audit import audit_page
from dissensus.tour.lexicon import CREDIT, lexicon_ratings
from dissensus.workflows.audit.run import audit
from dissensus.workflows.modelling.train import train
from dissensus.writing import write_table

_PHRASES = (
    "a wonderful friend",
    "pleasant weather",
    "a wooden table",
    "slightly annoying",
    "cruel and hateful",
    "crazy in love",
    "a guilty pleasure",
    "wickedly funny",
    "fiercely proud",
    "terribly good",
)
_ABOUT = f"Written by `dissensus demo`.\n{CREDIT}\n"
_FILES = {"about.txt", "ratings.csv", "report.html", "model"}


@dataclass(frozen=True)
class Demo:
    """`phrases` run from the most agreed to the most contested."""

    folder: Path
    model: Model
    phrases: Predictions


def demo(output: PathArg = "dissensus-demo", *, encoder: PathArg | None = None) -> Demo:
    """Write `ratings.csv`, its audit `report.html` and a `model` into the folder `output`."""
    folder = check_folder(output, _is_demo_folder)
    table = lexicon_ratings()
    ratings = read(table)
    model = train(ratings, encoder=encoder)
    with atomic_folder(folder, _is_demo_folder) as draft:
        (draft / "about.txt").write_text(_ABOUT, encoding="utf-8")
        write_table(table, draft / "ratings.csv")
        (draft / "report.html").write_text(audit_page(audit(ratings)), encoding="utf-8")
        model.save(draft / "model")
    phrases = model.predict(_PHRASES)
    assert phrases.variance is not None
    return Demo(folder, model, phrases.take(np.argsort(phrases.variance)))


def _is_demo_folder(folder: Path) -> bool:
    return (
        {entry.name for entry in folder.iterdir()} == _FILES
        and (folder / "about.txt").read_bytes().startswith(b"Written by `dissensus demo`")
        and store.is_model_folder(folder / "model")
    )
