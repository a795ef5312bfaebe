import pytest
from hypothesis import given
from hypothesis import strategies as st

from dissensus import DissensusError, DissensusWarning, read
from dissensus.core.errors import check_seed
from dissensus.core.keywords import with_keywords
from dissensus.core.messages import listed


@pytest.fixture(autouse=True)
def messages_name_flags():
    """Here, unlike in the other tests, messages read as a Python caller sees them."""


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("Pass --text tweet or --item id.", "Pass text='tweet' or item='id'."),
        (
            "--text names the model's text, and --item the raters'.",
            "text= names the model's text, and item= the raters'.",
        ),
        ("As in --rating ana --rating 'b en' --nominal.", "As in rating=['ana', 'b en'], nominal=True."),
        ("Pass --rating 'it'\"'\"'s' or --rating 007.", "Pass rating=\"it's\" or rating='007'."),
        ("Raise --min-ratings 3, or pass --missing VALUE.", "Raise min_ratings=3, or pass missing=VALUE."),
        ("--layout long takes one; pass --scale 1..10.", "layout='long' takes one; pass scale='1..10'."),
        ("Name them with --rating and a glob.", "Name them with rating= and a glob."),
        ("Use --set by=slot.", "Use settings={'by': 'slot'}."),
        (
            "a --b.csv, a--b: run `dissensus cache --clear`.",
            "a --b.csv, a--b: run `dissensus cache --clear`.",
        ),
    ],
)
def test_flags_become_keywords(written, seen):
    assert with_keywords(written) == seen


@given(st.lists(st.sampled_from(["--rating", " ", "'", '"', "\\", "\n", "`", "a", "="])).map("".join))
def test_a_users_quoted_value_is_left_alone(value):
    quoted = listed([value])
    assert with_keywords(f"The rater's {quoted} needs --scale.") == f"The rater's {quoted} needs scale=."
    with_keywords(f"Pass --set {value} or --text {value}")


def test_python_sees_keywords_and_the_command_line_flags(cli, tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("text,a,b,c\nx,1,1,4\ny,4,1,1\nz,2,2,2\n")
    with pytest.raises(DissensusError, match="rating='a' or rating='b'"):
        read(path)
    with pytest.warns(DissensusWarning, match="layout='counts'"):
        read(path, rating="?")
    assert "--rating a or --rating b" in cli("convert", path, "-o", tmp_path / "out.csv", code=2).err
    assert "--layout counts" in cli("convert", path, "--rating", "?", "-o", tmp_path / "out.csv").err


@pytest.mark.parametrize("seed", [-1, 0.5, None])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(DissensusError, match="seed= takes a whole number of 0 or more"):
        check_seed(seed)
