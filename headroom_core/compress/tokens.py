"""Token counts in o200k_base, from a vocabulary that ships with us: nothing is downloaded.

No input may make counting slow or crash it, so the tokeniser only ever gets bounded pieces.
"""

import binascii
import gzip
import re
import threading
from collections import Counter
from collections.abc import Iterator
from importlib import resources
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tiktoken

EXACT_CHARS = 400_000
"""Longer texts are estimated from evenly spaced pieces. No client sends a result this long by default."""

_PIECE_CHARS = 8_000
# tiktoken keeps this pattern inside the function that downloads the vocabulary.
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# No token spans a line break that is followed by one of these characters, so counts add up across it.
_SEAM = re.compile(r"\n(?=[^\s/])")

_lock = threading.Lock()
_encoding: "tiktoken.Encoding | None" = None


def load() -> None:
    """Reads the vocabulary now, so that the first request does not wait for it."""
    _tokeniser()


def count(text: str) -> int:
    """Returns the number of tokens in a text."""
    if len(text) <= EXACT_CHARS:
        return sum(map(len, map(_tokeniser().encode_ordinary, _pieces(text))))
    stride = len(text) * _PIECE_CHARS // (EXACT_CHARS // 2)
    sample = "".join(text[start : start + _PIECE_CHARS] for start in range(0, len(text), stride))
    return count(sample) * len(text) // len(sample)


def count_both(original: str, view: str) -> tuple[int, int]:
    """Returns the same as two calls of `count`, but tokenises what the texts share only once."""
    if not len(original) // 4 < len(view) < len(original) <= EXACT_CHARS:
        return count(original), count(view)
    before = _SEAM.split(original)
    after = _SEAM.split(view)
    if len(before) < 3 or len(after) < 3:
        return count(original), count(view)
    spare = Counter(before[1:-1])
    shared = []
    added = []
    for block in after[1:-1]:
        if spare.get(block):
            spare[block] -= 1
            shared.append(block)
        else:
            added.append(block)
    common = count("\n".join([*shared, ""]))
    if before[-1] == after[-1]:
        common += count(before[-1])
        before[-1] = ""
        after[-1] = ""
    return (
        common + count("\n".join([before[0], *spare.elements(), before[-1]])),
        common + count("\n".join([after[0], *added, after[-1]])),
    )


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > 2 * _PIECE_CHARS:
        seam = _SEAM.search(text, start + _PIECE_CHARS, start + 2 * _PIECE_CHARS)
        end = seam.end() if seam else start + 2 * _PIECE_CHARS
        yield text[start:end]
        start = end
    yield text[start:]


def _tokeniser() -> "tiktoken.Encoding":
    global _encoding
    with _lock:
        if _encoding is None:
            _encoding = _read_vocabulary()
        return _encoding


def _read_vocabulary() -> "tiktoken.Encoding":
    import tiktoken

    with (resources.files(__package__) / "o200k_base.tiktoken.gz").open("rb") as packed, gzip.open(packed) as lines:
        ranks = {binascii.a2b_base64(token): int(rank) for token, rank in map(bytes.split, lines)}
    encoding = tiktoken.Encoding("o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # The Rust side has its own copy; this one would hold 25 MB for nothing.
    return encoding
