import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import ratings_from_counts, study

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.jobs.compare import run as workflow
from dissensus.stats.scoring.ceiling import Ceiling

QUICK = {"hidden": "16", "learning_rate": 0.05, "epochs": 12}


@pytest.fixture
def compare(encoder, monkeypatch):
    """A quick study. The real ceiling is tested with the outputs."""
    monkeypatch.setattr(workflow, "noise_ceiling", lambda counts, scale: Ceiling({}))

    def quick(source=None, *, settings=None, **arguments):
        arguments = {"methods": "kl", "seeds": 2, "encoder": encoder} | arguments
        return dissensus.compare(
            study() if source is None else source, settings=QUICK | (settings or {}), **arguments
        )

    return quick


@pytest.fixture
def fits(monkeypatch):
    """The method, seed, training part and validation part of every fit."""
    seen, real = [], workflow.fit_model

    def recording(training, validation, **arguments):
        seen.append((arguments["method"], arguments["seed"], training, validation))
        return real(training, validation, **arguments)

    monkeypatch.setattr(workflow, "fit_model", recording)
    return seen


def texts(ratings):
    return set(ratings.items["text"])


def test_each_seed_splits_distinct_texts_anew_and_every_method_fits_on_training_alone(compare, fits):
    twice = pl.concat([study(), study().with_columns(item=pl.col("item") + "-copy")])
    result = compare(twice, methods="mixture,kl")

    for split, mixture, head in zip(result.splits, fits[::2], fits[1::2], strict=True):
        parts = texts(head[2]), texts(head[3]), texts(split.test)
        assert [len(part) for part in parts] == [60, 30, 30]
        assert len(set.union(*parts)) == 120
        assert texts(mixture[2]) == parts[0] and mixture[3] is None
    assert texts(result.splits[0].test) != texts(result.splits[1].test)


def test_the_order_of_the_rows_changes_nothing(compare):
    assert compare(study().reverse(), seeds=1).scores == compare(seeds=1).scores


def test_texts_are_embedded_once_even_without_the_cache(compare, backend, monkeypatch):
    monkeypatch.setattr("dissensus.encoders.encoder.configured_cache", lambda: None)
    compare(methods="kl,variance")
    assert sorted(backend.encoded) == sorted(study()["text"].unique())


def test_the_summary_is_the_mean_and_deviation_of_independently_computed_scores(compare):
    result = compare(study(items=480), methods="kl,variance,binary-ce", seeds=5)
    by_seed = [
        -(split.test.counts / 5 * np.log(split.runs["kl"].predictions.shares)).sum(axis=1).mean()
        for split in result.splits
    ]
    methods = result.to_dict()["methods"]
    assert list(methods) == ["constant", "kl", "variance", "binary-ce", "ceiling"]
    assert methods["kl"]["cross_entropy"] == pytest.approx(
        {"mean": np.mean(by_seed), "std": np.std(by_seed, ddof=1)}
    )
    assert list(methods["variance"]) == ["variance_mse", "variance_spearman", "disagree_f1"]
    assert "cross_entropy" not in methods["binary-ce"]
    assert result.verdict("kl", "constant", "cross_entropy") == "better"
    assert result.verdict("constant", "kl", "variance_spearman") == "worse"

    constant = [split.scores["constant"]["cross_entropy"] for split in result.splits]
    margin = 2.7764 * np.sqrt(1 / 5 + 30 / 60) * np.std(np.subtract(by_seed, constant), ddof=1)
    difference = result.differences["kl", "constant"]["cross_entropy"]
    assert difference.high - difference.value == pytest.approx(margin, rel=1e-4)


def test_given_files_are_every_seeds_split_and_more_seeds_are_not_more_test_items(compare, fits):
    parts = {"validation": study(40, seed=1), "test": study(40, seed=2)}
    one, four = compare(seeds=1, **parts), compare(seeds=4, **parts)

    assert all(texts(training) == set(study()["text"]) for _, _, training, _ in fits)
    assert all(texts(split.test) == set(parts["test"]["text"]) for split in four.splits)
    assert one.scores["kl"]["cross_entropy"].std is None
    assert four.scores["kl"]["cross_entropy"].std > 0 == four.scores["constant"]["cross_entropy"].std
    first, second = (result.differences["kl", "constant"]["cross_entropy"] for result in (one, four))
    assert second.high - second.low > 0.8 * (first.high - first.low) > 0


def test_two_seeds_give_no_interval_beyond_a_metrics_range(compare):
    result = compare(study(items=40), methods="kl,variance")
    for (_, second), by_metric in result.differences.items():
        for metric, difference in by_metric.items():
            other = result.scores[second][metric].mean
            assert other + difference.low >= (-1 if "spearman" in metric else 0) - 1e-9
            if metric not in ("cross_entropy", "wasserstein", "variance_mse"):
                assert other + difference.high <= 1 + 1e-9


def test_it_names_a_winner_or_says_that_there_is_none(compare):
    alone = compare(study(items=240), seeds=1)
    assert alone.winners["cross_entropy"] == "kl" and "kl wins" in alone.answer
    (split,) = alone.splits
    twins = replace(
        alone,
        splits=[replace(split, runs={"kl": split.runs["kl"], "emd": split.runs["kl"]})],
        setups={"kl": {}, "emd": {}},
    )
    assert (
        twins.winners["cross_entropy"] is None
        and "kl leads, but is not clearly better than emd" in twins.answer
    )
    shuffled = study().with_columns(pl.col("rating").shuffle(0))
    assert "no method is clearly better than the constant" in compare(shuffled, seeds=1).answer


def test_test_texts_that_were_trained_on_are_left_out(compare):
    new, trained = study(40, seed=2), study(20).with_columns(pl.col("text").str.to_uppercase())
    with pytest.warns(DissensusWarning, match="20 of 60 test items"):
        result = compare(seeds=1, validation=study(40, seed=1), test=pl.concat([trained, new]))
    assert texts(result.splits[0].test) == set(new["text"])
    with pytest.raises(DissensusError, match="Every validation item"):
        compare(validation=trained, test=new)


def test_splits_keep_clusters_whole(compare, fits):
    result = compare(study().with_columns(cluster=pl.col("item").str.slice(3).cast(int) // 4), seeds=1)
    parts = [set(part.units.design.cluster) for part in (*fits[0][2:], result.splits[0].test)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 30 and "by cluster" in result.design


def test_among_many_equal_methods_a_lucky_difference_is_not_called_real(compare):
    alone = compare(seeds=1)
    (split,), rng = alone.splits, np.random.default_rng(0)
    real = split.runs["kl"]

    def jittered():
        shares = real.predictions.shares * rng.lognormal(0, 0.2, real.predictions.shares.shape)
        return replace(
            real, predictions=replace(real.predictions, shares=shares / shares.sum(axis=1, keepdims=True))
        )

    runs = {f"twin {number}": jittered() for number in range(16)}
    many = replace(alone, splits=[replace(split, runs=runs)], setups={name: {} for name in runs})
    pairs = [pair for pair in many.differences if "constant" not in pair]
    lucky = [pair for pair in pairs if many.differences[pair]["cross_entropy"].high < 0]
    called = [pair for pair in pairs if many.verdict(*pair, "cross_entropy") == "better"]
    assert len(called) < len(lucky) and many.verdict("twin 0", "constant", "cross_entropy") == "better"


def test_min_ratings_leaves_thin_items_out(compare):
    uneven = pl.concat([study(40), study(30, panel=2, seed=1)])
    assert len(compare(uneven, seeds=1, min_ratings=3).ratings) == 40


@pytest.mark.filterwarnings("ignore:No item has two ratings")
def test_the_default_line_up_keeps_to_what_the_ratings_allow(compare):
    nominal = compare(methods=None, seeds=1, nominal=True)
    assert list(nominal.setups) == ["mixture", "kl"]
    assert nominal.metrics == ["cross_entropy", "disagree_f1", "disagree_brier"]
    once_rated = compare(study(panel=1), methods=None, seeds=1, settings={"epochs": 1})
    assert "variance" not in once_rated.setups and len(once_rated.setups) == 6
    assert once_rated.metrics == ["cross_entropy", "wasserstein"]


def test_a_setting_for_one_method_wins_over_one_for_all(compare):
    settings = {"kl.dropout": "0.5", "dropout": "0.1", "mixture.encoder": "none"}
    setups = compare(methods=" KL, emd,mixture,kl", seeds=1, settings=settings).setups
    assert [setups[name]["settings"].get("dropout") for name in setups] == [0.5, 0.1, None]
    assert setups["mixture"]["encoder"] == "none" != setups["kl"]["encoder"]


def test_only_the_default_model_reads_features_and_a_second_encoder(compare, fits, encoder, tmp_path):
    second = shutil.copytree(encoder, tmp_path / "second")
    rows = study(items=40).with_columns(length=pl.col("text").str.len_chars())
    with pytest.warns(DissensusWarning, match="Only the text and the first encoder reach kl"):
        result = compare(rows, methods="mixture,kl", seeds=1, feature="length", encoder=[encoder, second])
    assert [list(training.units.features) for _, _, training, _ in fits] == [["length"], []]
    assert [setup["inputs"] for setup in result.setups.values()] == [["encoder second", "length"], []]


def test_a_fine_tuned_method_takes_part(compare, tmp_path):
    from tiny_models import tiny_bert

    settings = {"soft.encoder": tiny_bert(tmp_path / "bert"), "soft.epochs": 1}
    result = compare(methods="kl,soft", seeds=1, settings=settings, workspace=tmp_path / "study")
    assert result.verdict("soft", "kl", "cross_entropy") == "worse"
    assert [path.suffix for path in (tmp_path / "study" / "runs").iterdir()] == [".safetensors"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "kl,lk"}, "no method 'lk'"),
        ({"methods": ","}, "at least one method"),
        ({"seeds": 0}, "seeds= takes 1 to 100"),
        ({"test": study(8)}, "both validation= and test="),
        ({"settings": {"drop": 1}}, "No method here has the setting 'drop'"),
        ({"settings": {"emd.dropout": 0}}, "outside this study"),
        ({"settings": {"kl.dropout": 2}}, "For the method 'kl'.*dropout"),
        ({"methods": "kl,emd", "nominal": True}, "'emd' needs an ordered scale"),
        ({"encoder": "none"}, "'kl' needs an encoder"),
        ({"source": study(12)}, "at least 20 distinct texts"),
        ({"source": ratings_from_counts([[1, 1]] * 30, [""] * 30)}, "text="),
    ],
)
def test_mistakes_are_refused_before_any_work(compare, fits, tmp_path, arguments, message):
    with pytest.raises(DissensusError, match=message):
        compare(workspace=tmp_path / "study", **arguments)
    assert not fits and not (tmp_path / "study").exists()


def test_an_interrupted_study_resumes_to_the_same_result(compare, fits, monkeypatch, tmp_path):
    unequal_panels = pl.concat([study(40), study(40, panel=2, seed=1)])
    arguments = {"source": unequal_panels, "methods": "mixture,kl,variance"}
    unbroken, recording = compare(**arguments), workflow.fit_model

    def interrupted(*parts, **arguments):
        if (arguments["method"], arguments["seed"]) == ("variance", 1):
            raise KeyboardInterrupt
        return recording(*parts, **arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workflow, "fit_model", interrupted)
        compare(**arguments, workspace=tmp_path / "study")
    fits.clear()
    resumed = compare(**arguments, workspace=tmp_path / "study")
    assert [fit[:2] for fit in fits] == [("variance", 1)]
    assert resumed.to_dict() == unbroken.to_dict()


def test_a_kept_run_serves_only_the_same_data_settings_and_encoder(compare, fits, tmp_path):
    def trains(source=None, **arguments):
        fits.clear()
        compare(source, seeds=1, workspace=tmp_path / "study", **arguments)
        return bool(fits)

    first_row = pl.int_range(pl.len()) == 0
    assert trains() and not trains()
    assert trains(study().with_columns(rating=pl.when(first_row).then(3).otherwise("rating")))
    assert trains(study().with_columns(pl.col("text").str.replace("0007", "7000")))
    assert trains(camps="1,5")
    assert trains(settings={"dropout": 0.3})
    assert not trains(settings={"dropout": 0.2})
    (tmp_path / "encoder" / "config.json").write_text('{"changed": true}')
    assert trains()


def test_a_damaged_run_is_done_again(compare, tmp_path):
    before = compare(seeds=1, workspace=tmp_path / "study")
    (run,) = (tmp_path / "study" / "runs").iterdir()
    run.write_bytes(run.read_bytes()[:100])
    assert compare(seeds=1, workspace=tmp_path / "study").scores == before.scores


def test_the_default_model_is_compared_without_importing_torch(ratings_file):
    script = "import atexit, sys, dissensus.cli as cli; "
    script += "atexit.register(lambda: print('torch' in sys.modules)); cli.main()"
    arguments = ["compare", ratings_file, "--seeds", "1", "--methods", "mixture", "--encoder", "none"]
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert "mixture" in printed and printed.endswith("False\n")


def test_without_torch_the_default_line_up_names_both_remedies(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(DissensusError, match=r"(?s)pip install.*methods='mixture'"):
        dissensus.compare(study())
