import ast
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dissensus
from dissensus import DissensusError, read
from dissensus.core.errors import check_seed
from dissensus.core.messages import naming_flags, option


@given(st.text())
def test_advice_gives_a_users_value_back_whole_to_a_shell_and_to_python(value):
    assert ast.literal_eval(option(rating=value).removeprefix("rating=")) == value
    with naming_flags():
        assert shlex.split(option(rating=value)) == ["--rating", value]


def test_settings_are_a_mapping_in_python_and_pairs_on_the_command_line():
    assert option(settings={"by": "slot"}) == "settings={'by': 'slot'}"
    with naming_flags():
        assert option(settings={"by": "slot"}) == "--set by=slot"


def test_only_the_command_line_spells_out_a_flag():
    spelt = []
    for file in Path(dissensus.__file__).parent.rglob("*.py"):
        if not re.fullmatch(r"cli|command|delivery|(\w+_)?options", file.stem):
            nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            said = [
                str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
            ]
            spelt += [
                (file.name, each) for each in said if re.search(r"(^| )--[a-z]", re.sub("`.*`", "", each))
            ]
    assert not spelt


def test_python_sees_keywords_and_the_command_line_flags(cli, tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("text,a,b,c\nx,1,1,4\ny,4,1,1\nz,2,2,2\n")
    with pytest.raises(DissensusError, match="rating='a' or rating='b'"):
        read(path)
    assert "--rating a or --rating b" in cli("convert", path, "-o", tmp_path / "out.csv", code=2).err


@pytest.mark.parametrize("seed", [-1, 0.5, None])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(DissensusError, match="seed= takes a whole number of 0 or more"):
        check_seed(seed)
