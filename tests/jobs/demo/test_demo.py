import numpy as np
import polars as pl

import dissensus
from dissensus.jobs.demo import run
from dissensus.jobs.demo.lexicon import lexicon_ratings


def test_the_lexicon_shows_no_profanity():
    words = set(lexicon_ratings()["text"])
    assert len(words) > 6500 and {"classy", "passion"} <= words and not {"damn", "crap", "wtf"} & words


def test_it_shows_real_ratings_of_words_that_the_model_never_saw(cli, tmp_path, monkeypatch):
    lexicon, shown, demo = lexicon_ratings()[::10], [], run.demo
    monkeypatch.setattr(run, "lexicon_ratings", lambda: lexicon)
    monkeypatch.setattr(run, "demo", lambda *given, **more: shown.append(demo(*given, **more)) or shown[0])
    out = cli("demo", "--encoder", "none", "-o", tmp_path).out
    (result,) = shown
    words = result.phrases.items["text"]
    assert "Hutto and Gilbert" in out and all(word in out for word in words)
    assert not np.isin(result.held_out.units.text_keys, dissensus.load(tmp_path / "model").trained_on).any()
    predicted = np.sort(result.predicted.variance)[::-1]
    np.testing.assert_array_equal(result.phrases.variance, [*predicted[:5], *predicted[-5:]])
    ratings = lexicon.with_columns(pl.col("ratings").str.json_decode(pl.List(int)))
    first = ratings.filter(text=words[0])["ratings"][0]
    assert f"{first.var():.2f}" in next(line for line in out.splitlines() if f" {words[0]} " in line)
    held = ratings.filter(pl.col("text").is_in(result.held_out.items["text"].implode()))["ratings"]
    assert f"as they do on {((held.list.min() < 0) & (held.list.max() > 0)).mean():.0%} of all" in out
    assert "Krippendorff" in (tmp_path / "report.html").read_text(encoding="utf-8")
