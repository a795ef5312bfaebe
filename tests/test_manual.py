"""The manual's tables are whole, its flags exist, and its guides run.

The guide to LLM evaluation needs ratings between its steps, so tests/jobs/sample runs it.
"""

import re
import shlex
from pathlib import Path

import pytest
from commands_page import PAGE, commands_page
from samples import study
from tiny_models import tiny_classifier

from dissensus.encoders.locate import RELATED_CLASSIFIERS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def broken_tables(page):
    """The first row of each table that lacks its rule, or whose rows differ in their number of cells."""
    broken = []
    for table in re.findall(r"(?:^\|.*\n?)+", re.sub(r"(?s)```.*?```", "", page), re.MULTILINE):
        rows = table.splitlines()
        cells = {len(re.findall(r"(?<!\\)\|", re.sub("`[^`]*`", "", row))) for row in rows}
        rules = [at for at, row in enumerate(rows) if re.fullmatch(r"(\| *:?-+:? *)+\|", row)]
        broken += rows[:1] * (len(cells) > 1 or rules != [1])
    return broken


def test_every_table_is_whole():
    assert broken_tables("| a | b |\n|---|---|\n| 1 |\n\n| c |\n| 2 |\n") == ["| a | b |", "| c |"]
    assert [(page.name, row) for page in PAGES for row in broken_tables(page.read_text("utf-8"))] == []


def test_the_page_of_commands_is_that_of_the_code():
    assert PAGE.read_text("utf-8") == commands_page(), "Run `make commands`."


def test_every_command_that_a_page_shows_has_those_flags(cli):
    shown = {}
    for page in PAGES:
        for name, rest in re.findall(
            r"(?m)^(?:\$ )?dissensus ((?:survey )?[a-z]+)(.*)", "\n".join(code(page))
        ):
            shown.setdefault(name, set()).update(re.findall(r" (--[a-z-]+)", rest.partition(" # ")[0]))
    assert len(shown) > 12
    for name, flags in shown.items():
        assert flags <= set(re.findall(r"--[a-z-]+", cli(*name.split(), "--help").out)), name


def code(page, language="sh|console"):
    return re.findall(rf"(?s)```(?:{language})\n(.*?)```", page.read_text("utf-8"))


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize("guide", ["trust-and-safety", "research"])
def test_a_guide_runs_as_it_stands(guide, cli, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    # In place of a download of 438 MB.
    monkeypatch.setitem(RELATED_CLASSIFIERS, "toxicity", (tiny_classifier("bert", tmp_path / "bert"), guide))
    study(120).write_csv("ratings.csv")
    study(120, seed=1).write_csv("held-out.csv")
    study(20, 1, seed=2).select("text").write_csv("texts.csv")
    page = ROOT / f"docs/guides/{guide}.md"
    commands = [shlex.split(line) for block in code(page) for line in block.splitlines()]
    said = " ".join(cli(*words[1:]).out for words in commands)
    assert "beats the constant" in said
    assert all(Path(words[words.index("-o") + 1]).exists() for words in commands)
    exec("\n".join(code(page, "python")), {})
