"""Settings files as text that is changed one key at a time. Every other byte, comments included, stays as it is."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol

type Keys = tuple[str, ...]

_JSON_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[^\s"{}\[\],:/]+|\S', re.DOTALL)
_DEPTH = {"{": 1, "[": 1, "}": -1, "]": -1}
_TRAILING_COMMAS = (",}", ",]")


class Document(Protocol):
    """A file's content. Its constructor takes the text, and raises `ValueError` if that is malformed."""

    @property
    def text(self) -> str: ...

    def get(self, keys: Keys) -> Any:
        """The value under these nested keys, or None."""

    def set(self, keys: Keys, value: Any) -> None:
        """Set a value, in a table that exists."""

    def delete(self, keys: Keys) -> None: ...


def parse(path: Path, text: str) -> Document:
    """The document for a file's text, by the file's kind."""
    kinds: dict[str, type[JsonDocument | TomlDocument]] = {".json": JsonDocument, ".toml": TomlDocument}
    return kinds.get(path.suffix, Lines)(text)


def nested(value: Any, keys: Keys) -> Any:
    """The value under nested keys, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


class Lines:
    """A file of lines, such as `.env`. A key is a whole line, and a new one goes last, where it wins."""

    def __init__(self, text: str) -> None:
        self.text = text

    def get(self, keys: Keys) -> bool | None:
        return keys[0] in self.text.split("\n") or None

    def set(self, keys: Keys, value: Any) -> None:
        if self.text and not self.text.endswith("\n"):
            self.text += "\n"
        self.text += f"{keys[0]}\n"

    def delete(self, keys: Keys) -> None:
        self.text = "\n".join(line for line in self.text.split("\n") if line != keys[0])


class TomlDocument:
    """TOML, through a library that keeps its layout."""

    def __init__(self, text: str) -> None:
        import tomlkit  # Only `install` and `uninstall` need it.

        self._root = tomlkit.parse(text)
        self._inline_table = tomlkit.inline_table

    @property
    def text(self) -> str:
        return self._root.as_string()

    def get(self, keys: Keys) -> Any:
        return nested(self._root.unwrap(), keys)

    def set(self, keys: Keys, value: Any) -> None:
        table = nested(self._root, keys[:-1])
        present = table.get(keys[-1])
        if isinstance(present, list) and isinstance(value, list):
            # An array is changed item by item, which keeps its layout and its comments.
            for item in [item for item in present if item not in value]:
                del present[present.index(item)]
            present.extend(item for item in value if item not in present)
        elif value == {} and len(keys) > 1:
            table[keys[-1]] = self._inline_table()
        elif value == {}:
            table[keys[-1]] = {}
            # A blank line before its header would be read back as part of the user's last table, and stay for good.
            table[keys[-1]].trivia.indent = ""
        else:
            # So would the one that the library puts between a new key and the first table.
            indents = [(item, item.trivia.indent) for key, item in self._root.body if key and item.is_table()]
            table[keys[-1]] = value
            for item, indent in indents:
                item.trivia.indent = indent

    def delete(self, keys: Keys) -> None:
        del nested(self._root, keys[:-1])[keys[-1]]


class _Member(NamedTuple):
    """One key and value of a JSON object, as positions in the list of tokens."""

    key: int
    last: int

    @property
    def value(self) -> int:
        return self.key + 2


class JsonDocument:
    """JSON, in which comments and trailing commas are allowed."""

    def __init__(self, text: str) -> None:
        self._load(text if text.strip() else "{}\n")
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._indent = indented[1] if indented else "  "

    def get(self, keys: Keys) -> Any:
        return nested(self._root, keys)

    def set(self, keys: Keys, value: Any) -> None:
        if isinstance(value, list) and isinstance(self.get(keys), list):
            self._set_items(keys, value)
            return
        if member := self._find(keys):
            self._replace(self._tokens[member.value].start(), self._tokens[member.last].end(), self._spelt(keys, value))
            return
        # A new member goes first, so that no line of the user's gains a comma.
        parent = self._find(keys[:-1])
        opening = parent.value if parent else 0
        start = self._tokens[opening].end()
        added = f"\n{self._indent * len(keys)}{json.dumps(keys[-1])}: {self._spelt(keys, value)}"
        if self._tokens[opening + 1][0] != "}":
            added += ","
        elif self.text[start] == "}":
            added += f"\n{self._indent * (len(keys) - 1)}"
        self._replace(start, start, added)

    def delete(self, keys: Keys) -> None:
        member = self._find(keys)
        assert member
        self._remove(member.key, member.last)

    def _set_items(self, keys: Keys, wanted: list[Any]) -> None:
        """Change a list item by item, so that the comments in it stay."""
        member = self._find(keys)
        assert member
        position = member.value + 1
        missing = list(wanted)
        for item in self.get(keys):
            last = self._last_token(position)
            if missing and item == missing[0]:
                del missing[0]
                position = last + 2
            else:
                self._remove(position, last)
        for item in missing:
            self._append(keys, member.value, item)

    def _append(self, keys: Keys, opening: int, item: Any) -> None:
        closing = self._last_token(opening)
        previous = self._tokens[closing - 1]
        inside = self.text[self._tokens[opening].end() : self._tokens[closing].start()]
        end = self._tokens[opening].end() + len(inside.rstrip())
        comma = "" if previous[0] in ("[", ",") else ","
        gap = f"\n{self._indent * (len(keys) + 1)}" if "\n" in inside else " " * bool(inside)
        comments = self.text[previous.end() : end]
        self._replace(previous.end(), end, comma + comments + gap + json.dumps(item, ensure_ascii=False))

    def _remove(self, first: int, last: int) -> None:
        """Take out a member or an item, with its comma."""
        before = self._tokens[first - 1]
        after = self._tokens[last + 1]
        start = self._tokens[first].start()
        end = self._tokens[last].end()
        text = self.text
        if after[0] == ",":
            text = text[: after.start()] + text[after.end() :]
        # The line break before it goes too, unless that would put what follows into a comment.
        if text[end] == "\n" or text[before.end() : start].isspace():
            start = len(text[:start].rstrip())
        text = text[:start] + text[end:]
        if after[0] != "," and before[0] == ",":
            text = text[: before.start()] + text[before.end() :]
        self._load(text)

    def _load(self, text: str) -> None:
        self.text = text
        self._tokens = [token for token in _JSON_TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]
        words = [token[0] for token in self._tokens]
        kept = [word for word, following in pairwise([*words, ""]) if word + following not in _TRAILING_COMMAS]
        try:
            self._root = json.loads(" ".join(kept))
        except json.JSONDecodeError:
            raise ValueError("it is not valid JSON") from None
        if not isinstance(self._root, dict):
            raise ValueError("it does not hold a JSON object")

    def _replace(self, start: int, end: int, new: str) -> None:
        self._load(self.text[:start] + new + self.text[end:])

    def _spelt(self, keys: Keys, value: Any) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        return text.replace("\n", "\n" + self._indent * len(keys))

    def _find(self, keys: Keys) -> _Member | None:
        member = None
        for key in keys:
            members = self._members(member.value if member else 0)
            matching = [each for each in members if json.loads(self._tokens[each.key][0]) == key]
            if not matching:
                return None
            member = matching[-1]
        return member

    def _members(self, opening: int) -> Iterator[_Member]:
        position = opening + 1
        while self._tokens[position][0] != "}":
            member = _Member(position, self._last_token(position + 2))
            yield member
            position = member.last + 1
            if self._tokens[position][0] == ",":
                position += 1

    def _last_token(self, first: int) -> int:
        """The position of the last token of the value that begins at `first`."""
        depth = 0
        for position in range(first, len(self._tokens)):
            depth += _DEPTH.get(self._tokens[position][0], 0)
            if depth == 0:
                break
        return position
