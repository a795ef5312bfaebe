"""Outputs appear whole or not at all, and never replace what is not ours."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dissensus.core.drafts import draft_for
from dissensus.core.errors import DissensusError
from dissensus.core.options import PathArg


def check_file(path: PathArg, inputs: Iterable[PathArg] = ()) -> Path:
    """Refuse an output file that is a folder, an input or inside an input folder. Call it before the work."""
    target = Path(path)
    if target.is_dir():
        raise DissensusError(f"{target} is a folder. Give the output a file name.")
    for source in map(Path, inputs):
        if target.exists() and source.exists() and _holds(source, target):
            raise DissensusError(f"Writing {target} would overwrite an input. Choose another name.")
    return target


def check_folder(path: PathArg, is_ours: Callable[[Path], bool], inputs: Iterable[PathArg] = ()) -> Path:
    """Refuse an output folder unless it is new, empty or an earlier output, and holds no input."""
    target = Path(path)
    if not target.exists():
        return target
    if not target.is_dir():
        raise DissensusError(f"{target} is a file. Give the output a folder name.")
    for source in map(Path, inputs):
        if source.exists() and _holds(target, source):
            raise DissensusError(f"Writing {target} would overwrite the input {source}. Choose another name.")
    if any(target.iterdir()) and not is_ours(target):
        raise DissensusError(
            f"{target} holds files that this command did not write. Choose a new or empty folder."
        )
    return target


@contextmanager
def atomic_file(path: PathArg) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place if the block ends well."""
    target = check_file(path).resolve()
    with draft_for(target, path) as draft:
        yield draft
        _flush(draft)
        draft.replace(target)


def write_text(path: PathArg, text: str) -> None:
    with atomic_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def atomic_folder(path: PathArg, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield an empty draft folder, which takes the place of `path` if the block ends well."""
    target = check_folder(path, is_ours).resolve()
    if Path.cwd().is_relative_to(target):
        raise DissensusError(f"{path} is the working folder, which cannot be replaced. Name one inside it.")
    with draft_for(target, path) as draft:
        draft.mkdir()
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                _flush(file)
        # A folder cannot be renamed over another, so the earlier one steps aside until the new one stands.
        if target.exists():
            target.rename(draft.with_suffix(".earlier"))
        draft.rename(target)


def _holds(outer: Path, inner: Path) -> bool:
    return outer.samefile(inner) or inner.resolve().is_relative_to(outer.resolve())


def _flush(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
