"""Follows back-references as a reader would: from the calls and the views alone, with nothing to count.

Each step asserts that the note leaves no choice, and that it leads to text and not to another note.
"""

import re

from headroom_core.compress.intent import intent_of

NOTE = re.compile(
    r"\[(?:lines? (?P<number>\d+)(?:-(?P<last>\d+))?|(?P<count>\d+) (?P<sign>added |removed |context |diff |)lines?)"
    r" not repeated: same as (?:(?P<between>between these two lines in)|in|lines? (?P<first>\d+)(?:-\d+)? of)"
    r" (?:your (?P<field>\w+) in )?(?:(?P<which>the first|the previous|an earlier) )?(?P<label>.*) above\]"
)
SIGNS = {"added ": "+", "removed ": "-", "context ": " ", "": ""}


def rows(text):
    """The number, or None, and the text of each line."""
    is_diff = text.startswith("diff ")
    for line in text.split("\n"):
        numbered = re.fullmatch(r" *(\d+)\t(.*)", line)
        if numbered:
            yield int(numbered[1]), numbered[2]
        elif is_diff and line.startswith("+"):
            yield None, line[1:]
        else:
            yield None, line


def only(places):
    assert len(places) == 1, f"{len(places)} places fit the note"
    return places[0]


class Reader:
    def __init__(self):
        self.results = []
        self.notes = 0

    def read(self, call, view):
        """Returns the view with its notes resolved, and adds it to what has been read."""
        lines = view.split("\n")
        notes = {index: NOTE.fullmatch(line) for index, line in enumerate(lines)}
        resolved = []
        for index, line in enumerate(lines):
            if notes[index]:
                resolved += self._resolve(notes[index], view, index)
            else:
                assert "not repeated" not in line
                resolved.append(line)
        calls = {(note["which"], note["label"]) for note in notes.values() if note and note["label"] != "this result"}
        assert len(calls) <= 3
        self.results.append((call, view))
        return "\n".join(resolved)

    def _resolve(self, note, view, index):
        self.notes += 1
        here = list(rows(view))
        shown = "\n".join(view.split("\n")[: index - 1]) if note["label"] == "this result" else self._named(note)
        target = list(rows(shown))
        size = int(note["count"] or int(note["last"] or note["number"]) - int(note["number"]) + 1)
        anchor = here[index - 1][1]
        if note["between"]:
            start = only([n for n, row in enumerate(target) if row[1] == anchor]) + 1
            end = only([n for n, row in enumerate(target) if row[1] == here[index + 1][1]])
            found = target[start:end]
        else:
            first = int(note["first"] or note["number"])
            start = only([n for n, row in enumerate(target) if row == (first - 1, anchor)]) + 1
            found = target[start : start + size]
            assert [number for number, _ in found] == list(range(first, first + size))
        assert len(found) == size
        assert not any(NOTE.fullmatch(text) for _, text in found)
        if note["sign"] == "diff ":
            return shown.split("\n")[start:end]
        if note["number"]:
            return [f"{number}\t{text}" for number, (_, text) in enumerate(found, int(note["number"]))]
        return [SIGNS[note["sign"]] + text for _, text in found]

    def _named(self, note):
        namesakes = [(call, view) for call, view in self.results if intent_of(call).label == note["label"]]
        meant = {"the first": namesakes[:1], "the previous": namesakes[-1:], "an earlier": namesakes}
        meant = meant[note["which"]] if note["which"] else [only(namesakes)]
        return "\n".join(call.arguments[note["field"]] if note["field"] else view for call, view in meant)
