"""Where bytes come from: a file, a gzip file, a member of an archive, the files of a folder."""

import gzip
import io
import json
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, TextIO, cast

from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.reading import limits

_BLOCK_CHARACTERS = 2**21
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, NotImplementedError)


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None
    stated_encoding: str | None = None
    # A tar file can only be read from its start, so its members are unpacked once.
    content: bytes | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return str(self.path / (self.member or ""))

    @property
    def is_gzip(self) -> bool:
        return str(self).lower().endswith(".gz")

    @property
    def is_packed(self) -> bool:
        return self.is_gzip or self.member is not None

    @property
    def suffix(self) -> str:
        return PurePath(str(self).lower().removesuffix(".gz")).suffix

    @property
    def encoding(self) -> str:
        """What the user stated, or else UTF-8 unless a byte-order mark says otherwise."""
        if self.stated_encoding:
            return self.stated_encoding
        with self.open() as stream:
            return json.detect_encoding(stream.read(4))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as opened:
            stream: IO[bytes] = opened.enter_context(self.path.open("rb"))
            if self.content is not None:
                stream = io.BytesIO(self.content)
            elif self.member is not None:
                stream = opened.enter_context(opened.enter_context(zipfile.ZipFile(stream)).open(self.member))
            yield cast("IO[bytes]", opened.enter_context(gzip.open(stream))) if self.is_gzip else stream

    @contextmanager
    def open_text(self, newline: str | None = None) -> Iterator[TextIO]:
        with self.open() as stream:
            try:
                text = io.TextIOWrapper(stream, self.encoding, newline=newline)
            except LookupError:
                raise DissensusError(
                    f"There is no text encoding {self.encoding!r}. Give {option('encoding')} one of Python's "
                    "names, such as cp1252, latin-1 or shift_jis."
                ) from None
            yield text

    def is_empty(self) -> bool:
        with self.reporting_damage(), self.open() as stream:
            start = stream.read(16)
        return len(start) < 16 and start.strip() in (b"", b"[]", b'""')

    def path_or_bytes(self) -> Path | bytes:
        if not self.is_packed:
            return self.path.resolve()
        with self.open() as stream:
            return stream.read()

    def blocks(self, newline: str | None = None) -> Iterator[str]:
        """The text in pieces of whole lines."""
        with self.open_text(newline) as text:
            while block := text.read(_BLOCK_CHARACTERS):
                rest = text.readline(limits.LINE_CHARACTERS)
                if len(rest) == limits.LINE_CHARACTERS:
                    raise DissensusError(
                        f"{self} has a line of more than {limits.LINE_CHARACTERS:,} characters, which is "
                        "the limit. Check that it has a record on each line."
                    )
                yield block + rest

    def check_unpacked_size(self) -> None:
        """Count the bytes without keeping them: a packed file's own word for its size can be wrong."""
        if self.is_packed:
            size = 0
            with self.open() as stream:
                while block := stream.read(2**22):
                    size += len(block)
                    check_unpacked(self.path, size)

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            if self.stated_encoding:
                raise DissensusError(
                    f"{self} is not {self.stated_encoding} text. Check {option('encoding')}."
                ) from None
            raise DissensusError(
                f"{self} is not UTF-8 text. Name its encoding, as in {option(encoding='cp1252')} "
                "for Excel in western Europe and the Americas, or save it as 'CSV UTF-8' or as xlsx."
            ) from None
        except _DAMAGE as error:
            raise DissensusError(
                f"{self} is damaged, or is not what its extension says ({error}). Export it again."
            ) from None


def check_unpacked(path: Path, size: int, *, is_streamed: bool = False) -> None:
    by_ratio = max(limits.FREELY_UNPACKED_BYTES, limits.PACKING_RATIO * path.stat().st_size)
    if size > (allowed := by_ratio if is_streamed else min(limits.UNPACKED_BYTES, by_ratio)):
        raise DissensusError(
            f"{path} unpacks to more than {allowed / 2**20:,.0f} MB, the limit for a file of its size. "
            "If it is sound, unpack it, or save it as CSV, and give that file."
        )


def files_at(path: Path, suffixes: Sequence[str]) -> list[File]:
    if not path.exists():
        raise DissensusError(f"There is no file {path}. Check the path.")
    if path.is_dir():
        inside = [File(child) for child in sorted(path.iterdir()) if child.is_file()]
    elif not path.is_file():
        raise DissensusError(f"{path} is a pipe or a device. Save its content to a file, and give that.")
    elif path.suffix.lower() == ".zip":
        inside = _zip_members(path)
    elif path.name.lower().endswith((".tar", ".tar.gz", ".tgz")):
        inside = list(_tar_members(path, suffixes))
    elif File(path).suffix in suffixes:
        return [File(path)]
    else:
        raise DissensusError(
            f"The extension of {path} names no format that can be read. Save or rename it as one of "
            f"{', '.join(suffixes)}; each may also be in a .gz, a .zip or a .tar.gz."
        )
    # Hidden files and lock files are what macOS and Excel leave beside the real ones.
    files = [f for f in inside if f.suffix in suffixes and not PurePath(str(f)).name.startswith((".", "~$"))]
    if not files:
        raise DissensusError(f"{path} holds no file of a format that can be read ({', '.join(suffixes)}).")
    return [file for file in files if file.suffix != ".txt"] or files


def _zip_members(path: Path) -> list[File]:
    with File(path).reporting_damage(), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise DissensusError(f"{path} is encrypted. Unpack it, and give the files.")
    check_unpacked(path, sum(member.file_size for member in members))
    return [File(path, member.filename) for member in members if not member.is_dir()]


def _tar_members(path: Path, suffixes: Sequence[str]) -> Iterator[File]:
    size = 0
    with File(path).reporting_damage(), tarfile.open(path) as archive:
        for member in archive:
            size += member.size + tarfile.BLOCKSIZE
            check_unpacked(path, size)
            name = member.name.lstrip("/")
            if (
                member.isfile()
                and File(path, name).suffix in suffixes
                and (data := archive.extractfile(member))
            ):
                yield File(path, name, content=data.read())
