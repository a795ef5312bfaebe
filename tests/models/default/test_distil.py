import numpy as np
import polars as pl
import pytest
from samples import SHARES, WordBackend, study

import dissensus
from dissensus import DissensusError
from dissensus.encoders import Encoder

# Words that only the corpus has, each beside the rated word that it means.
SYNONYMS = {"kind": "gentil", "plain": "fade", "cruel": "odieux", "divisive": "houleux"}
CORPUS = pl.DataFrame({"text": [f"{word} {new} {n}" for n in range(40) for word, new in SYNONYMS.items()]})


@pytest.fixture(autouse=True)
def teacher(monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    monkeypatch.setattr(Encoder, "backend", WordBackend())


def test_the_student_learns_from_the_corpus_and_needs_no_teacher(tmp_path, monkeypatch):
    untaught = dissensus.train(study(60), encoder="none")
    dissensus.train(study(60), encoder="none", distil=CORPUS, output=tmp_path / "model")
    monkeypatch.setattr(Encoder, "backend", None)
    taught = dissensus.load(tmp_path / "model")
    gaps = [np.diff(model.predict(["gentil", "odieux"]).mean)[0] for model in (untaught, taught)]
    assert abs(gaps[0]) < 1 < gaps[1]
    assert taught.held_out.items == 60
    true_variance = [np.cov(range(5), aweights=shares, ddof=0).item() for shares in SHARES.values()]
    assert taught.predict([f"a {word} note" for word in SHARES]).variance == pytest.approx(
        true_variance, abs=0.7
    )


def test_held_out_figures_do_not_gain_from_a_teacher_who_saw_the_item():
    # The ratings are unrelated to the texts, and the corpus nearly copies each rated text.
    rows = study(60)
    texts = rows["text"].unique(maintain_order=True)
    rows = rows.with_columns(pl.col("text").replace(texts, texts.shuffle(0)))
    copies = pl.DataFrame({"text": pl.concat([texts + mark for mark in (".", "!", "?")])})
    held_out = dissensus.train(rows, encoder="none", distil=copies).held_out
    assert held_out.scores["cross_entropy"].value > held_out.baseline["cross_entropy"] - 0.05


def test_a_corpus_of_rated_texts_is_refused():
    with pytest.raises(DissensusError, match="not among the rated"):
        dissensus.train(study(20), encoder="none", distil=study(20).select("text"))
