import numpy as np
import polars as pl
import pytest
from samples import study

import dissensus
from dissensus.core.items import Items
from dissensus.encoders.ngrams import Vocabulary
from dissensus.models.default.kernels import NgramKernel
from dissensus.stats.dirichlet.posterior import expected_shares

FOREIGN = ["Il pleut depuis trois jours sur la ville", "Morgen fahren wir zusammen zum Bahnhof", "明天会下雨"]


@pytest.mark.parametrize("encoder", ["none", "static", "minilm"])
def test_every_tier_marks_other_languages_and_moves_them_towards_the_constant(encoder):
    model = dissensus.train(study(60), encoder=encoder)
    texts = [*study(40, seed=1)["text"].unique(), "", *FOREIGN]
    marked = model.predict(texts)
    assert marked.unfamiliar.tolist() == [False] * 41 + [True] * 3
    np.testing.assert_allclose(expected_shares(model.method.priors(Items.of_texts(texts))), marked.shares)

    model.method.familiarity = None
    plain = model.predict(texts)
    np.testing.assert_array_equal(marked.shares[:41], plain.shares[:41])
    before, after = (np.abs(each.shares[41:] - model.constant.shares).sum(axis=1) for each in (plain, marked))
    assert (after < before).all() and after[-1] < 0.15


def test_coverage_is_that_of_a_vocabulary_fitted_without_the_cluster():
    texts = ["red fox runs", "red fox sleeps", "blue fox runs", "red fox runs", "green owl", ""]
    clusters = np.array([0, 0, 1, 2, 3, 4])
    found = NgramKernel(texts).coverage(clusters)
    for at, text in enumerate(texts):
        others = Vocabulary.fit(
            [each for each, other in zip(texts, clusters != clusters[at], strict=True) if other]
        )
        held, known = others.project([text], others.idf)[1]
        assert (found.held[at].tolist(), found.known[at].tolist()) == (held[0].tolist(), known[0].tolist())


def test_an_unfamiliar_text_leaves_the_say_to_the_other_inputs():
    table = study(80).with_columns(forum=pl.col("text").str.split(" ").list[1])
    model = dissensus.train(table, encoder="none", feature="forum")
    found = model.predict(["明天会下雨"] * 2, feature={"forum": ["kind", "cruel"]})
    assert found.unfamiliar.all() and found.mean[0] < 2 < 4 < found.mean[1]


def test_a_few_words_in_a_foreign_script_mark_a_familiar_text(tmp_path):
    dissensus.train(study(60), encoder="none").save(tmp_path / "model")
    known = " ".join(study(60)["text"].unique(maintain_order=True))
    found = dissensus.load(tmp_path / "model").predict(
        [known, f"{known} ツ", f"{known} убей их", f"{known} 死ね"]
    )
    assert found.unfamiliar.tolist() == [False, False, True, True]
    bilingual = study(60).with_columns(pl.col("text").str.replace("kind", "добрый"))
    assert not dissensus.train(bilingual, encoder="none").predict(f"{known} убей их").unfamiliar[0]


def test_a_corpus_does_not_make_another_language_familiar():
    own = study(60, seed=1)["text"].unique(maintain_order=True).to_list()
    corpus = pl.DataFrame({"text": own + [f"{text} {n}" for text in FOREIGN for n in range(9)]})
    model = dissensus.train(study(60), encoder=["none", "static"], distil=corpus)
    assert model.predict(FOREIGN).unfamiliar.all() and 0 < model.method.distilled <= len(own)


def test_estimate_and_plan_mark_an_unfamiliar_text_that_nobody_rated():
    model = dissensus.train(study(60), encoder="none")
    texts = [study(1, seed=1)["text"][0], *FOREIGN[:2]]
    items = pl.DataFrame({"text": texts, "ratings": [[], [], [1, 1, 1]]})
    with pytest.warns(dissensus.DissensusWarning, match="For 1 unrated item, marked unfamiliar"):
        estimates = dissensus.estimate(items, model=model, cut=3)
        plan = dissensus.plan(items, model=model, cut=3, budget=1)
    assert estimates.to_polars()["unfamiliar"].to_list() == [False, True, True]
    assert plan.to_polars()["reason"].str.contains("unfamiliar").to_list() == [False, True, False]
