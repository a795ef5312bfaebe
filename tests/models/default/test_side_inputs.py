import numpy as np
import polars as pl
import pytest
from samples import WordBackend, study
from scipy.stats import multivariate_normal
from sklearn.linear_model import BayesianRidge

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.encoders import Embedded, Encoder
from dissensus.stats.dirichlet import posterior
from dissensus.stats.gaussian import Gaussian, even_draws
from dissensus.stats.ridge import relevance_ridge


def judged(items=150, seed=0):
    """No text. The judge `keen` sees where an item lies on 1..5, and `blind` guesses."""
    rng = np.random.default_rng(seed)
    place = rng.uniform(1, 5, items)

    def answers(noise, *shape):
        return (place + noise * rng.normal(size=(*shape, items))).round().clip(1, 5).astype(int)

    table = pl.DataFrame({"item": np.arange(items), "ratings": answers(0.6, 3).T.tolist()})
    verdicts = table.select("item", keen=answers(0.2), blind=rng.integers(1, 6, items))
    return table, verdicts.unpivot(index="item", variable_name="judge", value_name="rating"), place


def said(**judges):
    rows = [(item, name, rating) for name, given in judges.items() for item, rating in enumerate(given)]
    return pl.DataFrame(rows, schema=["item", "judge", "rating"], orient="row")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    table, verdicts, _ = judged()
    folder = tmp_path_factory.mktemp("judged") / "model"
    dissensus.train(table, verdicts=verdicts, output=folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return dissensus.load(folder)


def test_verdicts_alone_train_a_model_that_knows_which_judge_is_worth_paying(model):
    predicted = model.predict(pl.DataFrame({"item": [0, 1]}), verdicts=said(keen=[1, 5], blind=[5, 1]))
    assert predicted.mean == pytest.approx([1.3, 4.7], abs=0.35)
    assert model.worth["judge 'keen'"].low > 0.3 and abs(model.worth["judge 'blind'"].value) < 0.02
    assert "| judge 'keen' |" in model.card and model.method.encoder.is_none


def test_a_missing_verdict_widens_the_prediction_and_not_the_raters_variance(model):
    items = pl.DataFrame({"item": [0, 1, 2]})
    predicted = model.predict(items, verdicts=said(keen=[3, None, 3], blind=[2, 2, None]))
    assert predicted.shares[0, [0, 4]].sum() < 0.08 and predicted.shares[1, [0, 4]].sum() > 0.2
    assert predicted.variance[1] < 1.4 * predicted.variance[0]
    np.testing.assert_allclose(predicted.shares[2], predicted.shares[0], atol=0.05)


def test_an_items_prediction_ignores_its_batch(model):
    table, verdicts, _ = judged(20, seed=1)
    items = dissensus.read(table, verdicts=verdicts.sample(25, seed=0), scale="1..5").units
    alone = [model.predict_items(one).shares[0] for one in items.batches(1)]
    np.testing.assert_allclose(model.predict_items(items).shares, alone, atol=1e-9)


def test_verdicts_read_on_part_of_the_scale_keep_their_levels(model):
    verdicts, items = said(keen=[4, 5], blind=[5, 4]), pl.DataFrame({"item": [0, 1], "rating": [4, 5]})
    expected = model.predict(items, verdicts=verdicts).shares
    np.testing.assert_allclose(
        model.predict(dissensus.read(items, verdicts=verdicts)).shares, expected, atol=1e-6
    )


def test_the_command_counts_gaps_and_names_what_is_wholly_absent(cli, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"item": [0, 1, 2]}).write_csv("in.csv")
    predict = ("predict", folder, "in.csv", "-o", "out.csv", "--verdicts", "said.csv")
    for blind in ([], [None] * 3):
        said(keen=[1, 2, 3], blind=blind).write_csv("said.csv")
        assert "'blind'" in cli(*predict, code=2).err.rpartition("Error:")[2]
        assert not (tmp_path / "out.csv").exists()
    said(keen=[1, "no idea"], blind=[1, 2, 3]).write_csv("said.csv")
    assert "2 of 3 items lack an input" in cli(*predict).err


@pytest.mark.parametrize("width", [3, 40])
def test_a_numpy_matrix_is_a_feature(width, tmp_path):
    table, _, place = judged()
    rng = np.random.default_rng(1)
    axis = rng.normal(size=width)
    matrix = np.outer(place - 3, axis) + 0.3 * rng.normal(size=(len(place), width))
    matrix[:5] = np.nan
    dissensus.train(table, feature={"vector": matrix}, output=tmp_path / "model")
    model = dissensus.load(tmp_path / "model")
    low, high = model.predict(np.outer([-1.5, 1.5], axis)).mean
    assert low < 2 and high > 4
    # The saved fits without each fold give the figure that training ended with.
    ratings = dissensus.read(table, feature={"vector": matrix})
    shares = posterior.expected_shares(model.method.priors(ratings.units))
    loss = -(ratings.counts / 3 * np.log(shares)).sum(axis=1).mean()
    assert loss == pytest.approx(model.held_out.scores["cross_entropy"].value, abs=1e-3)
    with pytest.raises(DissensusError, match=str(width)):
        model.predict(np.zeros((2, width + 1)))


def test_equal_texts_keep_their_own_features_in_predictions_and_priors():
    table = study(80).with_columns(
        forum=pl.col("text").str.split(" ").list[1],
        text="note " + pl.col("item").str.slice(3).cast(int).floordiv(4).cast(str),
    )
    ratings = dissensus.read(table, feature="forum")
    model = dissensus.train(ratings, encoder="none")
    kind, _, cruel, _ = posterior.expected_shares(model.method.priors(ratings.units))[:4] @ model.scale.values
    assert kind < 1.8 and cruel > 4.2
    means = model.predict(["note 1"] * 3, feature={"forum": ["KIND", "cruel", "unheard of"]}).mean
    assert means[0] < 1.8 < means[2] < 4.2 < means[1]


@pytest.mark.parametrize("summary", ["mean", "median", "var"])
def test_an_input_worked_out_from_the_ratings_is_left_out(summary):
    table, _, place = judged()
    table = table.with_columns(leak=getattr(pl.col("ratings").list, summary)(), truth=place)
    with pytest.warns(DissensusWarning) as caught:
        model = dissensus.train(table, feature=["leak", "truth"])
    assert len(caught) == 1 and "feature 'leak'" in str(caught[0].message)
    assert [each.name for each in model.schema.inputs] == ["truth"]
    assert model.predict(pl.DataFrame({"item": [0], "truth": [5.0]})).mean > 4


def test_a_leak_that_is_the_only_input_stops_training_unless_it_is_vouched_for():
    table = judged()[0].with_columns(leak=pl.col("ratings").list.mean())
    with pytest.raises(DissensusError, match="check_leaks"):
        dissensus.train(table, feature="leak")
    assert dissensus.train(table, feature="leak", settings={"check_leaks": False}).schema.inputs


def test_a_judges_confidence_and_its_refusals_are_evidence():
    table, _, place = judged(300)
    said = np.where(place > 4.2, "I cannot rate this", np.where(place < 2.6, "2", "4"))
    verdicts = table.select("item", rating=pl.Series(said), confidence=np.abs(place - 2.6), judge=pl.lit("j"))
    model = dissensus.train(table, verdicts=verdicts, scale="1..5")
    asked = pl.DataFrame(
        {
            "item": range(4),
            "rating": ["2", "2", "No.", None],
            "confidence": [1.5, 0.1, None, None],
            "judge": "j",
        }
    )
    sure, unsure, refused, unasked = model.predict(asked.select("item"), verdicts=asked).mean
    assert sure + 0.6 < unsure < unasked < refused - 0.7


def test_a_judge_with_hardly_any_verdicts_is_left_out_and_never_needed():
    table, verdicts, _ = judged(30)
    with pytest.warns(DissensusWarning, match="fewer than 10 rated items have.*judge 'blind'"):
        model = dissensus.train(table, verdicts=verdicts.head(35))
    assert [each.name for each in model.schema.inputs] == ["keen"]


def test_a_second_encoder_adds_what_the_first_cannot_see(monkeypatch, tmp_path):
    class Blind(WordBackend):
        def encode(self, texts, advance):
            return super().encode([""] * len(texts), advance)

    class Classifier:
        def encode(self, texts, advance):
            logits = np.array(
                [[int(text, 16) % 4 == n for n in range(4)] for text in texts], dtype=np.float32
            )
            return Embedded.of(logits + 0.1, None, np.zeros(len(texts), dtype=bool), logits)

    backends = {"blind": Blind(), "classifier": Classifier()}
    for name in backends:
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text("{}")
    monkeypatch.setattr(Encoder, "backend", property(lambda self: backends[self.name.rpartition("/")[2]]))
    table = study(60).with_columns(text=pl.col("item").str.slice(3).cast(int).map_elements(hex, pl.String))
    dissensus.train(table, encoder=[tmp_path / name for name in backends], output=tmp_path / "model")
    model = dissensus.load(tmp_path / "model")
    kind, cruel = model.predict([hex(4000), hex(4002)]).mean
    assert kind < 1.8 and cruel > 4.2 and model.worth["encoder 'classifier'"].low > 0


def test_other_methods_refuse_side_inputs():
    with pytest.raises(DissensusError, match="'kl' cannot read verdicts"):
        dissensus.train(
            study(20).with_columns(size=pl.col("text").str.len_chars()), feature="size", method="kl"
        )


def test_em_recovers_a_normal_whose_high_values_hide_another_column():
    truth = multivariate_normal([1, -1], [[1, 0.8], [0.8, 1]], seed=0)
    values = truth.rvs(20_000)
    values[values[:, 0] > 1.5, 1] = np.nan
    fitted = Gaussian.fit(values)
    assert fitted.mean == pytest.approx(truth.mean, abs=0.04)
    assert fitted.covariance == pytest.approx(truth.cov, abs=0.06)
    (gap,) = Gaussian(truth.mean, truth.cov).gaps(np.array([[0.0, 0.0], [2.0, np.nan]]))
    assert (gap.rows.item(), gap.means.item(), gap.covariance.item()) == pytest.approx((1, -0.2, 0.36))


@pytest.mark.parametrize(("count", "dimensions"), [(16, 1), (16, 5), (32, 12)])
def test_even_draws_have_the_normals_first_two_moments(count, dimensions):
    draws = even_draws(count, dimensions)
    np.testing.assert_allclose(draws.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(draws.T @ draws / count, np.eye(dimensions), atol=1e-12)


def test_relevance_ridge_is_bayesian_ridge_for_one_group_and_drops_a_useless_one():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(80, 26))
    target = columns[:, :6] @ rng.normal(0, 0.4, 6) + rng.normal(size=80)
    alone = relevance_ridge(columns[:, :6], target[:, None], np.ones(80), np.zeros(6, int), np.zeros(1, int))
    assert alone[:, 0] == pytest.approx(
        BayesianRidge(fit_intercept=False).fit(columns[:, :6], target).coef_, abs=0.02
    )
    both = relevance_ridge(columns, target[:, None], np.ones(80), np.repeat([0, 1], [6, 20]), np.arange(2))
    assert np.abs(both[6:]).max() < 0.3 * np.abs(np.linalg.lstsq(columns, target)[0][6:]).max()
