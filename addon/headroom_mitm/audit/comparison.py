"""What became of each line of an original. The lines are those that `headroom show --lines` counts."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from headroom_core.compress.kinds.base import GAP_START
from headroom_core.compress.terminal import plain
from headroom_core.compress.wrappers import retrievable_lines

_WHOLE_LINES = re.compile(rf"{re.escape(GAP_START)}lines? (\d+)(?:-(\d+))?(?:;| \()")
_BACK_REFERENCE = "not repeated: same as"
_WORD = re.compile(r"\w+")
_SEPARATOR = re.compile(r"[\s:/\\-]+")
_PREFIX_CHARS = 300
"""How far into a line its path or timestamp may reach."""


class Fate(StrEnum):
    """What a view did with a line."""

    KEPT = "kept"
    REFORMATTED = "reformatted"
    REFERRED = "referred"
    """A back-reference stands for it."""
    CUT = "cut"
    """Parts of it, or of the document that it is in, are left out."""
    OMITTED = "omitted"
    ADDED = "added"
    """The view has it, and the original does not."""


class Stretch(NamedTuple):
    """Consecutive lines of an original that share a fate, and what the view has in their place."""

    fate: Fate
    first: int
    """The number of the first."""
    original: Sequence[str]
    sent: Sequence[str]

    @property
    def last(self) -> int:
        return self.first + len(self.original) - 1


class _Piece(NamedTuple):
    """One line of an original, or all those that one gap note names."""

    key: str
    """What the view would have for it, colours and padding aside."""
    lines: Sequence[str]
    is_gap: bool = False


type _Pair = tuple[Fate, Sequence[str], Sequence[str]]


def compare(original: str, sent: str, *, lossless: bool) -> list[Stretch]:
    """All the lines of both texts, in order."""
    stretches = []
    first = 1
    pairs = _pairs(retrievable_lines(original), retrievable_lines(sent), lossless)
    for fate, group in groupby(pairs, lambda pair: pair[0]):
        _, olds, news = zip(*group, strict=True)
        stretch = Stretch(fate, first, [line for old in olds for line in old], [line for new in news for line in new])
        stretches.append(stretch)
        first = stretch.last + 1
    return stretches


def _pairs(original: Sequence[str], sent: Sequence[str], lossless: bool) -> Iterator[_Pair]:
    keys = [_bare(line) for line in sent]
    words = _words(keys)
    pieces = list(_pieces(original, keys, {} if lossless else _gaps(keys)))
    matcher = SequenceMatcher(None, [piece.key for piece in pieces], keys)
    for verdict, start, end, sent_start, sent_end in matcher.get_opcodes():
        new = sent[sent_start:sent_end]
        if verdict == "equal":
            for piece, line in zip(pieces[start:end], new, strict=True):
                yield _fate_of_match(piece, line, words, lossless), piece.lines, [line]
        else:
            old = [line for piece in pieces[start:end] for line in piece.lines]
            yield _fate_of_rest(old, new, words, lossless), old, new


def _gaps(sent: Sequence[str]) -> dict[int, tuple[int, str]]:
    """The notes that stand for whole lines, each with the number of the last, by that of the first."""
    notes = filter(None, map(_WHOLE_LINES.match, sent))
    return {int(note[1]): (int(note[2] or note[1]), note.string) for note in notes}


def _pieces(original: Sequence[str], sent: Sequence[str], gaps: dict[int, tuple[int, str]]) -> Iterator[_Piece]:
    shown = set(sent)
    bare = [_bare(line) for line in original]
    quoted = set(bare)
    done = 0
    while done < len(original):
        last, note = gaps.get(done + 1, (0, ""))
        if last > done and note not in quoted:
            yield _Piece(note, original[done:last], is_gap=True)
            done = last
        else:
            yield _Piece(_shown_end(bare[done], shown), [original[done]])
            done += 1


def _shown_end(line: str, shown: Collection[str]) -> str:
    """The longest end of a line that the view has as a line, as it may drop a path or a timestamp. Else the line."""
    if line in shown:
        return line
    separators = _SEPARATOR.finditer(line, 0, _PREFIX_CHARS)
    ends = (line[start:] for separator in separators for start in (separator.start(), separator.end()))
    return next((end for end in ends if end and end in shown), line)


def _fate_of_match(piece: _Piece, sent: str, shown_words: set[str], lossless: bool) -> Fate:
    if piece.is_gap:
        return Fate.OMITTED
    if piece.lines[0] == sent:
        return Fate.KEPT
    if lossless or _words(piece.lines) <= shown_words:
        return Fate.REFORMATTED
    return Fate.CUT


def _fate_of_rest(original: Sequence[str], sent: Sequence[str], shown_words: set[str], lossless: bool) -> Fate:
    """The fate of lines that have no counterpart in the view, by what it has in their place."""
    if not original:
        return Fate.ADDED
    if not lossless and any(GAP_START in line for line in sent):
        return Fate.CUT
    if any(_BACK_REFERENCE in line for line in sent):
        return Fate.REFERRED
    words = _words(original)
    if lossless or not words:
        return Fate.REFORMATTED
    if not sent:
        return Fate.OMITTED
    return Fate.REFORMATTED if words <= shown_words else Fate.CUT


def _bare(line: str) -> str:
    return plain(line).strip()


def _words(lines: Sequence[str]) -> set[str]:
    return set(_WORD.findall(plain("\n".join(lines))))
