"""Outputs appear whole or not at all, and never replace what is not ours."""

import os
import stat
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
    """Yield a draft beside `path`, which takes its place, and its permissions, if the block ends well."""
    target = check_file(path).resolve()
    with draft_for(target, path) as draft:
        if target.exists():
            draft.touch(mode=0o600)
        yield draft
        _flush(draft)
        _copy_access(target, draft)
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
        draft.mkdir(mode=0o700 if target.exists() else 0o777)
        yield draft
        for entry in [*draft.rglob("*"), draft]:
            if entry.is_file():
                _flush(entry)
            _copy_access(target / entry.relative_to(draft), entry)
        # A folder cannot be renamed over another, so the earlier one steps aside until the new one stands.
        if target.exists():
            target.rename(draft.with_suffix(".earlier"))
        draft.rename(target)


def _holds(outer: Path, inner: Path) -> bool:
    return outer.samefile(inner) or inner.resolve().is_relative_to(outer.resolve())


def _copy_access(earlier: Path, draft: Path) -> None:
    """Nobody may read the new output who could not read the one that it replaces."""
    if not earlier.exists() or earlier.is_dir() != draft.is_dir():
        return
    before = earlier.stat()
    mode = stat.S_IMODE(before.st_mode)
    if before.st_gid != draft.stat().st_gid:
        try:
            os.chown(draft, -1, before.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


def _flush(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
