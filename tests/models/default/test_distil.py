import numpy as np
import polars as pl
import pytest
from samples import SHARES, WordBackend, ratings_from_counts, study

import dissensus
from dissensus import DissensusError
from dissensus.core.predictions import Mixture
from dissensus.encoders import Encoder
from dissensus.models.default.targets import FOLDS, Targets

# Words that only the corpus has, each beside the rated word that it means.
SYNONYMS = {"kind": "gentil", "plain": "fade", "cruel": "odieux", "divisive": "houleux"}
CORPUS = pl.DataFrame({"text": [f"{word} {new} {n}" for n in range(40) for word, new in SYNONYMS.items()]})


@pytest.fixture(autouse=True)
def teacher(monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    monkeypatch.setattr(Encoder, "backend", WordBackend())


def test_the_student_learns_from_the_corpus_and_needs_no_teacher(tmp_path, monkeypatch):
    untaught = dissensus.train(study(60), encoder="none")
    with pytest.warns(dissensus.DissensusWarning, match="160 of 160 unrated texts are unlike"):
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


def test_the_regressions_can_fit_a_corpus_that_is_far_harsher_than_the_rated_texts():
    ratings = ratings_from_counts([[3, 0]] * 10)
    harsh = Mixture(np.ones((90, 1)), np.array([[1e-9, 1.0]]))
    keys = np.arange(100, dtype=np.uint64)
    targets = Targets.of(ratings, 0).with_pseudo_labels([harsh] * (FOLDS + 1), ratings.scale, keys, 0)
    is_harsh = (np.arange(100) >= 10)[:, None] * 1.0
    fit = targets.regress(lambda duals: is_harsh @ (is_harsh.T @ duals), lambda done: None)
    # The code of the lower of two levels is cos(45 degrees).
    assert fit.held_out[:10, 0] + targets.centre[0] == pytest.approx(0.5**0.5, abs=0.03)


def test_a_corpus_of_rated_texts_is_refused():
    with pytest.raises(DissensusError, match="not among the rated"):
        dissensus.train(study(20), encoder="none", distil=study(20).select("text"))


@pytest.mark.parametrize(("student", "kept"), [((), "minilm"), (("none",), "none")])
def test_a_related_classifier_teaches_and_is_not_kept(monkeypatch, student, kept):
    class Blind(WordBackend):
        def encode(self, texts, advance):
            return super().encode([""] * len(texts), advance)

    # Only the classifier knows that the corpus's words mean what the rated ones do.
    class Bilingual(WordBackend):
        def encode(self, texts, advance):
            english = {new: word for word, new in SYNONYMS.items()}
            found = super().encode(
                [" ".join(english.get(w, w) for w in text.split()) for text in texts], advance
            )
            return found._replace(logits=found.vectors)

    backend = property(lambda self: Bilingual() if self.is_related_classifier else Blind())
    monkeypatch.setattr(Encoder, "backend", backend)
    corpus = pl.DataFrame({"text": [f"{new} {n}" for n in range(40) for new in SYNONYMS.values()]})
    model = dissensus.train(study(60), encoder=[*student, "toxicity"], distil=corpus)
    assert [each.name for each in model.method.encoders] == [Encoder(kept).name]
    assert np.diff(model.predict(["gentil", "odieux"]).mean)[0] > 1.5
    both = dissensus.train(study(20), encoder="toxicity").method.encoders
    assert [each.name for each in both] == [Encoder(name).name for name in ("minilm", "toxicity")]


def test_a_model_cannot_teach_itself():
    with pytest.raises(DissensusError, match="quicker than its teacher"):
        dissensus.train(study(20), distil=CORPUS)
