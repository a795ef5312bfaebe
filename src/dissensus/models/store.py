"""A saved model: a folder of safetensors and JSON, with a versioned manifest that lists their digests."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from dissensus.core.errors import DissensusError
from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_folder
from dissensus.core.progress import log
from dissensus.models.card import keep_edits
from dissensus.models.manifest import MIGRATIONS

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
CARD = "README.md"
TRAINED_ON = "trained-on.safetensors"

Arrays = dict[str, NDArray[Any]]

_FORMAT = "dissensus-model"
_LEFT_BY_FILE_BROWSERS = {".DS_Store", "Thumbs.db"}
# Every name that a method writes, by which a folder is known for ours without its manifest.
_WEIGHTS = re.compile(
    r"(criterion-\d+/)?(encoder/[^/]+|"
    r"(trained-on|scorer|heads?|out-of-fold|side|raters|groups|lexicon|sub-model-\d+)\.safetensors)"
)


def write_folder(path: PathArg, fill: Callable[[Path], dict[str, Any]], card: str) -> None:
    """`fill` writes the files into a draft and returns the manifest's content."""
    with atomic_folder(path, is_model_folder) as draft:
        content = fill(draft)
        files = {name: _digest(draft / name) for name in _files_in(draft)}
        manifest = {"format": _FORMAT, "format_version": FORMAT_VERSION, **content}
        manifest |= {"generated_card": card, "files": files}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        # The card has no digest: it is there to be edited.
        (draft / CARD).write_text(_with_edits(card, Path(path)), encoding="utf-8")
        for name in files:
            # safetensors makes its files private, whatever the umask.
            (draft / name).chmod((draft / MANIFEST).stat().st_mode)


def write_arrays(file: Path, arrays: Arrays) -> None:
    # safetensors writes an array's memory as it lies, whatever its strides. Python writes the file, so that
    # a full disk is an ordinary OSError.
    file.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def trained_on(folder: Path) -> Arrays:
    return load_file(folder / TRAINED_ON)


def criterion_folder(folder: Path, number: int, criteria: int) -> Path:
    """Where the weights of the criterion at this position lie."""
    return folder if criteria == 1 else folder / f"criterion-{number + 1}"


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, in today's format, of a model whose files are all as they were saved."""
    if not (folder / MANIFEST).is_file():
        problem = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise DissensusError(f"{folder} is not a model folder: {problem}. `dissensus train` writes one.")
    manifest = _parse(folder)
    if manifest is None:
        raise damaged(folder, f"{MANIFEST} is not a dissensus manifest")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DissensusError(
            f"The model in {folder} has format version {version}, newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade dissensus."
        )
    if version not in range(1, FORMAT_VERSION + 1) or not isinstance(manifest.get("files"), dict):
        raise damaged(folder, f"{MANIFEST} lacks its format version or its list of files")
    present = set(_files_in(folder))
    for name, digest in manifest["files"].items():
        if name not in present:
            raise damaged(folder, f"{name} is missing")
        if _digest(folder / name) != digest:
            raise damaged(folder, f"{name} has changed since it was saved")
    for step in range(manifest["format_version"], FORMAT_VERSION):
        manifest = MIGRATIONS[step](manifest)
    return manifest


def is_model_folder(folder: Path) -> bool:
    """True if saving over it would lose nothing but an earlier model, which may be damaged."""
    manifest, present = _parse(folder), set(_files_in(folder))
    if manifest is None and not any(Path(name).name == TRAINED_ON for name in present):
        return False
    others = {name for name in present - {MANIFEST, CARD} if Path(name).name not in _LEFT_BY_FILE_BROWSERS}
    if manifest is not None and isinstance(manifest.get("files"), dict):
        return others <= manifest["files"].keys()
    return all(map(_WEIGHTS.fullmatch, others))


def damaged(folder: Path, cause: str) -> DissensusError:
    return DissensusError(f"The model in {folder} is damaged: {cause}. Copy it again, or train it again.")


def _with_edits(card: str, earlier: Path) -> str:
    if not (earlier / CARD).is_file():
        return card
    generated = (_parse(earlier) or {}).get("generated_card")
    edited = (earlier / CARD).read_text(encoding="utf-8-sig", errors="replace")
    merged = keep_edits(edited, generated if isinstance(generated, str) else None, card)
    if merged != card:
        log.info(f"Kept your edits to {earlier / CARD}. Check that they hold for the new model.")
    return merged


def _parse(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == _FORMAT else None


def _files_in(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
