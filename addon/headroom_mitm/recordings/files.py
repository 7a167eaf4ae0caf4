"""Finding recordings, and reading one of any kind, a line at a time."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from headroom_core.wire.reply import UNEXPECTED_FORM, Json
from headroom_core.wire.spans import loads
from headroom_mitm.recordings import claude_code, codex
from headroom_mitm.recordings.recorded import BadRecording, Recorded
from headroom_mitm.recordings.sketch import Sketch, Transcribed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".zst": zstd.open}
TRANSCRIPTS = (".jsonl", *(f".jsonl{suffix}" for suffix in OPENERS))
BUFFER_BYTES = 1 << 18
UNKNOWN_KIND = "is neither a Claude Code or Codex transcript (JSON Lines in UTF-8) nor mitmproxy flows"


class TranscriptKind(Protocol):
    """The module that reads one client's transcripts."""

    def folders(self) -> list[Path]: ...

    def is_own(self, row: Json) -> bool: ...

    def read(self, rows: Iterable[Json]) -> Iterator[Transcribed]: ...


KINDS: tuple[TranscriptKind, ...] = (codex, claude_code)
"""The first that knows one of a transcript's first rows reads it."""


class SketchedSession(NamedTuple):
    """Each agent's requests, and a sentence for each file that could not be read to its end."""

    agents: list[list[Sketch]]
    failures: list[str]


def client_folders() -> list[Path]:
    """The folders in which the clients keep transcripts on this machine."""
    return [folder for kind in KINDS for folder in kind.folders() if folder.is_dir()]


def sessions_in(paths: Iterable[Path]) -> list[list[Path]]:
    """The recordings in these files and folders. A transcript and those of its subagents make one session.

    They come in the order of their names, which for Codex puts a parent before the subagents that copy it.
    """
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            found = [each for each in path.rglob("*.jsonl*") if each.name.endswith(TRANSCRIPTS) and each.is_file()]
        files |= {each.resolve(): each for each in found}
    sessions: defaultdict[Path, list[Path]] = defaultdict(list)
    for resolved, file in sorted(files.items()):
        owners = [folder.parent for folder in resolved.parents if folder.name == "subagents"]
        sessions[next(iter(owners), resolved.with_name(name_of(resolved)))].append(file)
    return [sessions[key] for key in sorted(sessions, key=lambda key: key.name)]


def name_of(path: Path) -> str:
    """A recording's name, without the endings that say how it is stored."""
    if path.suffix in OPENERS:
        path = path.with_suffix("")
    return path.stem


def read(path: Path) -> Iterator[Recorded]:
    """The requests in a file. Raises `BadRecording`, after yielding what could be read."""
    with _opened(path) as file:
        if _holds_flows(file):
            from headroom_mitm.recordings import flows  # Imports mitmproxy.

            yield from flows.read(file)
        else:
            yield from (request.recorded() for request in _transcript(file))


def sketches(path: Path) -> Iterator[Sketch]:
    """The sketches of the requests in a transcript. Raises `BadRecording`, after yielding what could be read."""
    with _opened(path) as file:
        if _holds_flows(file):
            raise BadRecording("holds mitmproxy flows, which only `headroom estimate` reads")
        yield from (request.sketch for request in _transcript(file))


def sketch_session(paths: Sequence[Path]) -> SketchedSession:
    """Read the transcripts of one session."""
    agents: defaultdict[object, list[Sketch]] = defaultdict(list)
    failures = []
    for path in paths:
        try:
            for sketch in sketches(path):
                agents[path, sketch.subagent].append(sketch)
        except BadRecording as error:
            failures.append(f"{path} {error}.")
    return SketchedSession(list(agents.values()), failures)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with OPENERS.get(path.suffix, open)(path, "rb") as opened, io.BufferedReader(opened, BUFFER_BYTES) as file:
            yield file
    except (EOFError, zlib.error, zstd.ZstdError, gzip.BadGzipFile):
        raise BadRecording("is cut short or damaged, and was read only that far") from None
    except OSError as error:
        raise BadRecording(f"cannot be read: {error.strerror}") from None
    except UNEXPECTED_FORM:
        raise BadRecording("has a record of an unknown form, and was read only that far") from None


def _holds_flows(file: io.BufferedReader) -> bool:
    return re.match(rb"\d+:", file.peek(16)) is not None


def _transcript(file: Iterable[bytes]) -> Iterator[Transcribed]:
    broken: list[int] = []
    rows = _rows(_lines(file), broken)
    first = list(islice(rows, 3))
    if broken and not first:
        raise BadRecording(UNKNOWN_KIND)
    if kind := next((kind for kind in KINDS if any(map(kind.is_own, first))), None):
        yield from kind.read(chain(first, rows))
    if broken:
        raise BadRecording(f"has lines that are not JSON objects in UTF-8, from line {broken[0]}; they were left out")


def _lines(file: Iterable[bytes]) -> Iterator[bytes]:
    for piece in file:
        if b"\r" in piece:
            yield from piece.splitlines(keepends=True)
        else:
            yield piece


def _rows(lines: Iterable[bytes], broken: list[int]) -> Iterator[Json]:
    """The rows of a transcript. The number of the first line that is no row is put in `broken`."""
    for number, line in enumerate(lines, 1):
        try:
            row = msgspec.json.decode(line)
        except (ValueError, RecursionError):  # Half a surrogate pair, perhaps, which takes longer to read.
            row = loads(line.removeprefix(codecs.BOM_UTF8))
        is_being_written = row is None and line.startswith(b"{") and not line.endswith((b"\n", b"\r"))
        if isinstance(row, dict):
            if "type" in row:
                yield row
        elif line.strip() and not is_being_written and not broken:
            broken.append(number)
