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
QUICK_CHARS = 16_000
"""The same limit where a request is waiting. Counting this much takes about 2 ms."""

_SAMPLES = 40
_CLEAR_SHARE = 0.9
"""A view of less than this share is smaller whatever the error of the estimates."""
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
    if len(text) > EXACT_CHARS:
        return _sampled(text, EXACT_CHARS // 2)
    return sum(map(len, map(_tokeniser().encode_ordinary, _pieces(text))))


def count_both(original: str, view: str) -> tuple[int, int]:
    """Returns the tokens of a result and of its view, quickly enough for the request path.

    Those of a large result are estimates. Unless the saving is beyond doubt, the lines that differ are counted.
    """
    if len(original) <= QUICK_CHARS:
        return count(original), count(view)
    before = estimate(original)
    if len(view) < len(original) * _CLEAR_SHARE:
        after = estimate(view)
        if after < before * _CLEAR_SHARE:
            return before, after
    line_break = max("\n", "\\n", key=original.count)  # Codex's code mode escapes them.
    old = Counter(original.split(line_break))
    new = Counter(view.split(line_break))
    removed = count("".join(line + line_break for line in (old - new).elements()))
    added = count("".join(line + line_break for line in (new - old).elements()))
    before = max(before, removed)
    return before, before - removed + added


def estimate(text: str, exact_chars: int = QUICK_CHARS) -> int:
    """Returns the number of tokens in a text, from a sample if it is longer than `exact_chars`."""
    if len(text) <= exact_chars:
        return count(text)
    return _sampled(text, exact_chars // 2)


def _sampled(text: str, chars: int) -> int:
    """Returns an estimate from about so many characters, in evenly spaced pieces."""
    size = chars // _SAMPLES
    sample = "".join(text[start : start + size] for start in range(0, len(text), len(text) // _SAMPLES))
    cut_in_two = _SAMPLES // 2  # About every other piece ends in the middle of a token.
    return (count(sample) - cut_in_two) * len(text) // len(sample)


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
