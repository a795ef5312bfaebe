import errno
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import save_file

from dissensus import DissensusError
from dissensus.core.outputs import atomic_file, atomic_folder, check_file, check_folder, write_text
from dissensus.writing import write_table


def ours(folder):
    return True


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "out.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_an_interruption_between_the_two_renames_restores_the_earlier_folder(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_text("earlier")
    rename = Path.rename

    def interrupted(path, target):
        if path.suffix == ".draft":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model", ours) as draft:
        (draft / "weights").write_text("new")
    assert [entry.name for entry in tmp_path.iterdir()] == ["model"]
    assert (tmp_path / "model/weights").read_text() == "earlier"


def test_an_input_is_recognised_under_another_name(tmp_path):
    (tmp_path / "in.csv").write_text("text")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(DissensusError, match="overwrite an input"):
        check_file(tmp_path / "link.csv", [tmp_path / "in.csv"])
    with pytest.raises(DissensusError, match="overwrite the input"):
        check_folder(tmp_path, ours, [tmp_path / "in.csv"])


@contextmanager
def files_of_at_most(size):
    """To a writer, this limit is as a full disk is."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        # A first import would leave its bytecode cut short.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("rows", [20, 5_000])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_names_the_table_and_keeps_the_earlier_one(tmp_path, suffix, rows):
    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    frame = pl.DataFrame(np.random.default_rng(0).random((rows, 8)))
    with pytest.raises(DissensusError, match=f"Could not write {path}: .* Free some"), files_of_at_most(999):
        write_table(frame, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_full_disk_names_the_outermost_folder_and_is_still_an_os_error(tmp_path):
    with (
        pytest.raises(OSError, match=f"Could not write {tmp_path / 'demo'}: ") as failure,
        files_of_at_most(999),
        atomic_folder(tmp_path / "demo", ours) as outer,
        atomic_folder(outer / "model", ours) as draft,
    ):
        save_file({"weights": np.zeros(1_000)}, draft / "weights.safetensors")
    assert (failure.value.errno, list(tmp_path.iterdir())) == (errno.EFBIG, [])


def test_an_error_about_another_file_is_not_blamed_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError), atomic_file(tmp_path / "out.csv"):
        (tmp_path / "in.csv").read_text()


def test_a_rerun_removes_a_killed_runs_draft_and_never_a_live_one(tmp_path):
    path = tmp_path / "out.csv"
    (tmp_path / ".out.csv.notes.draft").write_text("the user's")
    writer = (
        "import sys; from dissensus.core.outputs import atomic_file\n"
        "with atomic_file(sys.argv[1]) as draft: draft.write_text('half'); print(draft, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", writer, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as run:
        draft = Path(run.stdout.readline().strip())
        write_text(path, "first")
        assert draft.read_text() == "half"
        run.kill()
    write_text(path, "second")
    assert sorted(file.name for file in tmp_path.iterdir()) == [".out.csv.notes.draft", "out.csv"]


def test_a_folder_that_a_killed_run_had_set_aside_comes_back(tmp_path):
    for name in (".model.0123abcd.earlier", ".model.0123abcd.draft"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights").write_text(name)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model", ours):
        raise KeyboardInterrupt
    assert [entry.name for entry in tmp_path.iterdir()] == ["model"]
    assert (tmp_path / "model/weights").read_text().endswith("earlier")


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_a_table_that_is_written_over_keeps_its_mode(tmp_path, suffix, mode):
    path = tmp_path / f"out.{suffix}"
    path.touch()
    path.chmod(mode)
    write_table(pl.DataFrame({"text": ["private"]}), path)
    assert path.stat().st_size and mode_of(path) == mode


def test_a_private_folder_stays_private_while_it_is_written_and_afterwards(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir(mode=0o700)
    (folder / "weights").touch(mode=0o600)
    with atomic_folder(folder, ours) as draft:
        (draft / "weights").write_text("new")
        assert mode_of(draft) == 0o700
    assert (mode_of(folder), mode_of(folder / "weights")) == (0o700, 0o600)
