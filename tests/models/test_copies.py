from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import study

import dissensus
from dissensus import DissensusError
from dissensus.core.items import Items
from dissensus.models import fitting
from dissensus.models.copies import are_known, known_keys, whole_clusters
from dissensus.models.default.targets import Targets

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
SCHEMA = dissensus.read(study(4)).schema


@pytest.mark.parametrize(
    ("trained", "asked", "known"),
    [
        ("Don't be so Naïve, Bob.", "DON'T be so  naive , bob", True),
        ("Don't be so Naïve, Bob.", "Don\u2019t be so Nai\u0308\u200bve,\nBob!", True),
        ("ﬁne", " Fine", True),
        ("fine", "fine?", False),
        (":)", ":(", False),
        ("item 1 23 of all", "item 12 3 of all", False),
        ("so very very good 😀", "so very very good 😡", False),
    ],
)
def test_copies_differ_only_in_case_accents_spacing_and_the_punctuation_of_a_sentence(trained, asked, known):
    assert are_known(Items.of_texts([asked]), SCHEMA, known_keys(Items.of_texts([trained]), SCHEMA)) == known


def test_a_context_counts_only_where_both_the_model_and_the_item_have_one():
    asked = Items.of_texts(["yes"] * 3, ["Rain?", "Sun?", ""])
    for has_context, expected in ((True, [True, False, True]), (False, [True] * 3)):
        schema = replace(SCHEMA, has_context=has_context)
        known = known_keys(Items.of_texts(["Yes"], ["rain?"]), schema)
        assert are_known(asked, schema, known).tolist() == expected


def test_without_texts_items_go_by_their_vectors_or_their_own_ids_and_never_by_row_numbers():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"item": range(30), "ratings": rng.integers(3, size=(30, 3)).tolist()})
    vectors, numbers = rng.normal(size=(2, 30, 4)), rng.normal(size=30)
    by_vector = dissensus.train(table, feature={"v": vectors[0]})
    mixed = np.vstack([vectors[1, :20], vectors[0, :10]])
    assert dissensus.evaluate(by_vector, table, feature={"v": mixed}).overlap == 10

    by_id = dissensus.train(table, feature={"n": numbers})
    with pytest.raises(DissensusError, match="ids of their own"):
        dissensus.evaluate(by_id, table, feature={"n": numbers})
    assert dissensus.evaluate(by_id, table.drop("item"), feature={"n": numbers}).overlap is None


def test_an_older_model_knows_a_copy_by_its_rare_words():
    table = study(40).with_columns(text=pl.format("On {} {} said", "item", "text"))
    model = dissensus.train(table, encoder="none")
    model.known = None
    trained = table["text"].unique().str.to_titlecase()
    asked = Items.of_texts([*trained, "a kind note", *trained.str.replace("Said", "sang")])
    assert model.was_trained_on(asked).tolist() == [True] * 40 + [False] * 41


def test_an_older_model_knows_a_short_copy_by_its_embedding():
    words = [
        f"{first} {second}"
        for first in ("Red", "Big", "Old", "Wet")
        for second in ("Fox", "Owl", "Elk", "Cod")
    ]
    model = dissensus.train(pl.DataFrame({"text": words, "ratings": [[1, 2], [2, 2]] * 8}), encoder="static")
    model.known = None
    assert model.was_trained_on(Items.of_texts(["red fOX", "fox", "owl"])).tolist() == [True, False, False]


def test_folds_and_the_validation_split_keep_clusters_and_spellings_together():
    rows = study(60).with_columns(cluster=pl.col("item").str.slice(3).cast(int) // 3)
    shouted = rows.head(50).with_columns(
        pl.col("text").str.to_uppercase(), item="x" + pl.col("item"), cluster=None
    )
    ratings = dissensus.read(pl.concat([rows, shouted]))
    together = np.concatenate([np.arange(60), np.arange(10)]) // 3
    assert len(np.unique(whole_clusters(ratings.units))) == 20
    targets = Targets.of(ratings, seed=0)
    assert len(set(zip(together, targets.folds, strict=True))) == 20 and len(targets.landmark_rows) == 70
    _, validation = fitting._parts(ratings, None, seed=0)
    chosen = ratings.items["item"].is_in(validation.items["item"].implode()).to_numpy()
    assert len(set(zip(together, chosen, strict=True))) == 20


def test_a_clusters_own_words_do_not_pass_for_skill():
    rng = np.random.default_rng(0)
    thread = np.arange(120) // 4
    level = rng.integers(1, 6, 30)[thread]
    table = pl.DataFrame(
        {
            "text": [f"thread{t}x reply {n}" for n, t in enumerate(thread)],
            "ratings": level[:, None].repeat(3, 1).tolist(),
            "thread": thread,
        }
    )
    assert "beats" in dissensus.train(table, encoder="none").held_out.verdict
    assert "beats" not in dissensus.train(table, encoder="none", cluster="thread").held_out.verdict
    with pytest.raises(DissensusError, match="form 3"):
        dissensus.train(table.with_columns(pl.col("thread") % 3), encoder="none", cluster="thread")
