import json
import re
import shlex
import warnings

import polars as pl
import pytest

from dissensus.core.errors import DissensusWarning
from dissensus.core.messages import naming_flags


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", DissensusWarning)
        yield


@pytest.fixture
def flags():
    """Messages name the command line's flags."""
    with naming_flags():
        yield


@pytest.fixture
def follow(cli, tmp_path):
    """Expect a stop for this cause, follow one piece of its advice, and return the quiet run's table."""

    def run(source, flags, cause, *, keeping=None, choice=0):
        output = ("-o", tmp_path / "tidy.parquet")
        told = cli("convert", source, *shlex.split(flags), *output, code=2).err
        found = re.search(rf"Error: .*?{cause}(.*)", told)
        assert found, told
        advice = re.findall(r"pass (--.*?)(?:[.,](?: |$)| \()", found[1])[choice]
        kept = flags if keeping is None else keeping
        assert "Warning" not in cli("convert", source, *shlex.split(f"{kept} {advice}"), *output).err
        return pl.read_parquet(output[1])

    return run


@pytest.fixture
def save(tmp_path):
    """Save text, bytes, or JSON (a line a record for .jsonl) under a name."""

    def write(content, name="ratings.csv"):
        if not isinstance(content, str | bytes):
            content = "\n".join(map(json.dumps, content if name.endswith("l") else [content]))
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def triples():
    """Ratings as sorted (text, rater, rating)."""
    return lambda ratings: sorted(ratings.to_polars().select("text", "rater", "rating").fill_null("").rows())
