"""Changes to the user's settings files that can be taken back exactly, also after the user has edited those files."""

import codecs
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from headroom_core.hashing import digest
from headroom_core.store.paths import state_folder
from headroom_mitm import files
from headroom_mitm.launch.client_settings import documents
from headroom_mitm.launch.client_settings.documents import Document, Keys
from headroom_mitm.options import BadOption

OWNER_ONLY = 0o600

type Wanted = Mapping[Keys, Any]
"""Values by their keys. A list stands for items to add to the list that is there."""


class SetValue(msgspec.Struct, frozen=True):
    """One value that we set."""

    keys: Keys
    ours: Any
    before: Any


class FileEdit(msgspec.Struct, frozen=True):
    """All that we did to one file."""

    path: str
    original: bytes | None
    """The file's content without our changes, or None if there was no file."""
    mode: int
    edited: str
    """The digest of what we wrote."""
    changes: list[SetValue]
    new_folders: list[str]


class PendingEdit(NamedTuple):
    """An edit that has not been made yet."""

    edit: FileEdit
    content: bytes


@dataclass(frozen=True)
class Receipt:
    """One command's edits, as recorded in the state folder. To each receipt, another's changes are the user's."""

    name: str
    is_secret: bool = False
    """Its edits hold a password, so only the user may read an edited file."""

    @property
    def file(self) -> Path:
        return state_folder() / f"{self.name}.json"

    def made(self) -> list[FileEdit]:
        """The edits that are in force."""
        return files.load(self.file, list[FileEdit]) or []

    def edit_of(self, path: Path) -> FileEdit | None:
        """The edit of a file, through whichever link it was made."""
        return next((edit for edit in self.made() if Path(edit.path).resolve() == path.resolve()), None)

    def original(self, path: Path) -> bytes | None:
        """A file's content as it would be without our edit, or None if there would be no file."""
        if not path.exists():
            return None
        content = path.read_bytes()
        edit = self.edit_of(path)
        if not edit:
            return content
        if digest(content) == edit.edited:
            return edit.original
        undone = _undone(path, content, edit.changes)
        if edit.original is None and b"".join(undone.removeprefix(codecs.BOM_UTF8).split()) in (b"", b"{}"):
            return None
        return undone

    def draft(self, path: Path, wanted: Wanted) -> PendingEdit:
        """Work out an edit, in place of any that we made to this file before."""
        before = self.original(path)
        document = read(path, before)
        changes: list[SetValue] = []
        for keys, value in wanted.items():
            for depth in range(1, len(keys)):
                if not isinstance(document.get(keys[:depth]), dict | None):
                    raise BadOption(f"{path} cannot be edited: {'.'.join(keys[:depth])} should hold keys and values.")
                if document.get(keys[:depth]) is None:
                    changes += _set(document, keys[:depth], {})
                elif document.get(keys[:depth]):  # Another receipt may have made it, and may be taken back first.
                    changes.append(SetValue(keys[:depth], {}, None))
            changes += _set(document, keys, value)
        content = _encoded(document.text, like=before)
        read(path, content)  # A file that the client could not read must never be written.
        new_folders = [str(folder) for folder in path.parents if not folder.exists()]
        mode = _mode_of(path)
        if earlier := self.edit_of(path):
            new_folders += earlier.new_folders
            mode = earlier.mode
        return PendingEdit(FileEdit(str(path), before, mode, digest(content), changes, new_folders), content)

    def apply(self, drafts: Sequence[PendingEdit]) -> None:
        """Make the edits. Each goes on record first, so that it can be taken back whatever happens next."""
        for edit, content in drafts:
            path = Path(edit.path)
            earlier = self.made()
            replaced = self.edit_of(path)
            self._save([*(each for each in earlier if each != replaced), edit])
            try:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                files.write(path, content, OWNER_ONLY if self.is_secret else _mode_of(path))
            except OSError:
                self._save(earlier)
                raise

    def take_back(self, edit: FileEdit) -> None:
        """Undo an edit. A value that the user has changed since is theirs, and stays."""
        path = Path(edit.path)
        content = self.original(path)
        if content is None:
            path.resolve().unlink(missing_ok=True)
        elif self.is_secret and _mode_of(path) == OWNER_ONLY:
            files.write(path, content, edit.mode)
        else:
            files.write(path, content, _mode_of(path))
        for folder in edit.new_folders:
            with suppress(OSError):  # The client has put files of its own there.
                Path(folder).rmdir()
        self._save([each for each in self.made() if each.path != edit.path])

    def _save(self, edits: list[FileEdit]) -> None:
        if edits:
            files.private_folder()
            files.save(self.file, edits)
        else:
            self.file.unlink(missing_ok=True)


INSTALLED = Receipt("edits", is_secret=True)
"""What `install` has changed."""


def is_intact(edit: FileEdit) -> bool:
    """Whether the file still has each value and list item that we set. A whole table is the user's to change."""
    path = Path(edit.path)
    try:
        document = read(path, path.read_bytes())
    except (OSError, BadOption):
        return False
    for change in edit.changes:
        present = document.get(change.keys)
        if isinstance(change.ours, list):
            if not isinstance(present, list) or not all(item in present for item in change.ours):
                return False
        elif present != change.ours and not isinstance(change.ours, dict):
            return False
    return True


def undo(path: Path, changes: Sequence[SetValue]) -> None:
    """Undo changes that are on no receipt."""
    files.write(path, _undone(path, path.read_bytes(), changes), _mode_of(path))


def read(path: Path, content: bytes | None) -> Document:
    """The document in a file's content."""
    try:
        text = (content or b"").decode("utf-8-sig")
        if _has_crlf(content):
            text = text.replace("\r\n", "\n")
        return documents.parse(path, text)
    except UnicodeDecodeError:
        raise BadOption(f"{path} cannot be read: it is not UTF-8.") from None
    except ValueError as error:
        raise BadOption(f"{path} cannot be read: {error}.") from None


def _set(document: Document, keys: Keys, value: Any) -> list[SetValue]:
    before = document.get(keys)
    if isinstance(value, list) and isinstance(before, list):
        added = [item for item in value if item not in before]
        document.set(keys, before + added)
        return [SetValue(keys, added, before)]
    if before == value:
        return []
    document.set(keys, value)
    return [SetValue(keys, value, before)]


def _undone(path: Path, content: bytes, changes: Sequence[SetValue]) -> bytes:
    document = read(path, content)
    for change in reversed(changes):
        _undo(document, change)
    return _encoded(document.text, like=content)


def _undo(document: Document, change: SetValue) -> None:
    present = document.get(change.keys)
    if isinstance(change.ours, list) and isinstance(present, list):
        theirs = [item for item in present if item not in change.ours]
        if theirs or change.before is not None:
            document.set(change.keys, theirs)
        else:
            document.delete(change.keys)
    elif present == change.ours and change.before is None:
        document.delete(change.keys)
    elif present == change.ours:
        document.set(change.keys, change.before)


def _has_crlf(content: bytes | None) -> bool:
    """Whether every line ends in CRLF. A file with mixed endings is edited as it is."""
    return content is not None and 0 < content.count(b"\r\n") == content.count(b"\n")


def _encoded(text: str, like: bytes | None) -> bytes:
    """Text, with the line endings and the byte order mark of an earlier content."""
    if _has_crlf(like):
        text = text.replace("\n", "\r\n")
    if like and like.startswith(codecs.BOM_UTF8):
        return text.encode("utf-8-sig")
    return text.encode()


def _mode_of(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode) if path.exists() else OWNER_ONLY
