"""Find an encoder's files: in a folder, in the Hugging Face cache or, the first time, on the Hub."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dissensus.core.errors import DissensusError
from dissensus.core.messages import Metavar, option
from dissensus.core.progress import log

ONNX_MINILM = "Xenova/all-MiniLM-L6-v2"
ONNX_FILES = ("tokenizer.json", "onnx/model.onnx")
ONNX_MINILM_COMMIT = "751bff37182d3f1213fa05d7196b954e230abad9"

# The encoders that dissensus makes itself, and their revisions. Saved models depend on the vectors: to
# change those, add a revision.
NONE, STATIC, MINILM = "none", "static", "minilm"
RELATED_CLASSIFIERS = {
    "toxicity": ("unitary/toxic-bert", "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94"),
    "sentiment": (
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "714eb0fa89d2f80546fda750413ed43d93601a13",
    ),
}
OWN_REVISIONS = {STATIC: ONNX_MINILM_COMMIT, MINILM: f"{ONNX_MINILM_COMMIT}+unfused"} | {
    name: commit for name, (_, commit) in RELATED_CLASSIFIERS.items()
}

T = TypeVar("T")

_CONFIG = "config.json"
_WEIGHTS_AND_SETTINGS = {".onnx", ".safetensors", ".bin", ".json", ".txt", ".model"}


def canonical_name(name: str) -> str:
    """A folder as an absolute path, so that a saved model finds it from anywhere."""
    folder = Path(name).expanduser()
    if name.lower() in (NONE, *OWN_REVISIONS):
        return name.lower()
    return str(folder.resolve()) if folder.is_dir() else name


def is_folder(name: str) -> bool:
    """Whether `name` is on disk. A mistyped path is an error, and is never looked up on the Hub."""
    path = Path(name)
    if path.is_dir():
        return True
    if path.is_absolute() or name.startswith((".", "~")) or len(path.parts) > 2 or path.exists():
        raise DissensusError(f"The encoder folder {name} does not exist.")
    return False


def is_onnx(name: str) -> bool:
    """A folder with a sentence-transformers configuration is run by that library, which knows its pooling."""
    if not is_folder(name):
        return name == ONNX_MINILM
    folder = Path(name)
    return all((folder / file).is_file() for file in ONNX_FILES) and not (folder / "modules.json").exists()


def is_classifier(name: str, revision: str) -> bool:
    folder = Path(name) if is_folder(name) else snapshot(name, revision, (_CONFIG,))
    if (folder / "modules.json").exists() or not (folder / _CONFIG).exists():
        return False
    try:
        kinds = json.loads((folder / _CONFIG).read_bytes()).get("architectures") or ()
    except (ValueError, AttributeError) as error:
        raise unavailable(name, error) from None
    return any(kind.endswith("ForSequenceClassification") for kind in kinds)


def folder_revision(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(folder.rglob("*")):
        relative = file.relative_to(folder)
        hidden = any(part.startswith(".") for part in relative.parts)
        if file.suffix in _WEIGHTS_AND_SETTINGS and file.is_file() and not hidden:
            with file.open("rb") as opened:
                digest.update(relative.as_posix().encode() + hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()[:40]


def snapshot(name: str, revision: str | None, files: tuple[str, ...]) -> Path:
    """The local folder, named by its commit, that holds `files`. Only missing ones touch the network."""
    for file in files:
        try:
            folder = _fetch(name, revision, file).parents[file.count("/")]
        except Exception as error:  # The Hub client raises its HTTP library's errors as well as its own.
            raise unavailable(name, error) from None
    return folder


def optional_file(name: str, revision: str, file: str) -> Path | None:
    """A file of a folder or of a model on the Hub, if it has one."""
    if is_folder(name):
        return Path(name, file) if Path(name, file).is_file() else None
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return _fetch(name, revision, file)
    except (EntryNotFoundError, FileNotFoundError):
        return None
    except Exception as error:
        raise unavailable(name, error) from None


def _fetch(name: str, revision: str | None, file: str) -> Path:
    import huggingface_hub as hub

    found = hub.try_to_load_from_cache(name, file, revision=revision)
    if isinstance(found, str):
        return Path(found)
    if found is not None:
        raise FileNotFoundError(f"{name} has no {file}")
    if file.endswith((".onnx", ".safetensors")):
        size = hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=revision)).size or 0
        log.info(f"Downloading {name} from huggingface.co, {size / 1e6:,.0f} MB. This happens once.")
    return Path(hub.hf_hub_download(name, file, revision=revision))


def cache_first(load: Callable[..., T], name: str, revision: str | None, needed: str) -> T:
    """`load` from the cached folder if the model was loaded in this way before, and else by name.

    Given a name, the libraries ask the Hub even when all is cached. Given a folder, they make do without a
    file such as `needed`, so the cache must hold that one, or know that the model has none.
    """
    from huggingface_hub import try_to_load_from_cache

    if not is_folder(name):
        config, known = (try_to_load_from_cache(name, file, revision=revision) for file in (_CONFIG, needed))
        if isinstance(config, str) and known is not None:
            with suppress(Exception):  # An earlier download may have stopped halfway.
                return load(str(Path(config).parent))
    return load(name, revision=revision)


def unavailable(name: str, error: Exception) -> DissensusError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
    return DissensusError(
        f"Could not load the encoder {name!r}. Check its name, and the network: it is downloaded from "
        f"huggingface.co on first use. Offline, train with {option(encoder=Metavar('FOLDER'))}, or with "
        f"{option(encoder=NONE)} for n-grams alone. ({cause})"
    )
