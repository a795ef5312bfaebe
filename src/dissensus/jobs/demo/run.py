"""The demo: audit real ratings, train on most of the words, and predict others that people also rated."""

from pathlib import Path

from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_folder, check_folder
from dissensus.jobs.audit.run import audit
from dissensus.jobs.demo.lexicon import CREDIT, lexicon_ratings
from dissensus.jobs.demo.result import Demo
from dissensus.models import store
from dissensus.models.fitting import fit_model
from dissensus.reading import as_ratings
from dissensus.render.result import to_html
from dissensus.writing import write_table

_ONE_IN = 10
_ABOUT = f"Written by `dissensus demo`.\n{CREDIT}\n"
_FILES = {"about.txt", "ratings.csv", "report.html", "model"}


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
    held = ratings.units.text_keys % _ONE_IN == 0
    model = fit_model(ratings.take(~held), encoder=encoder)
    with atomic_folder(folder, _is_demo_folder) as draft:
        (draft / "about.txt").write_text(_ABOUT, encoding="utf-8")
        write_table(table, draft / "ratings.csv")
        (draft / "report.html").write_text(to_html(audit(ratings)), encoding="utf-8")
        model.save(draft / "model")
    unseen = ratings.take(held)
    return Demo(folder, model, unseen, model.predict_items(unseen.units))


def _is_demo_folder(folder: Path) -> bool:
    return (
        {entry.name for entry in folder.iterdir()} == _FILES
        and (folder / "about.txt").read_bytes().startswith(b"Written by `dissensus demo`")
        and store.is_model_folder(folder / "model")
    )
