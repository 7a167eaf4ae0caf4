"""`memory add|list|search|rm`."""

from collections.abc import Iterable
from pathlib import Path

import click

from headroom_core.conversation import keys
from headroom_core.memory import notes
from headroom_core.store.base import Store
from headroom_core.store.paths import project_root
from headroom_mitm.cli.common import Config, configured, for_user
from headroom_mitm.options import project_named
from headroom_mitm.report.wording import printable

project_option = click.option("--project", help="A folder or a name. By default, the checkout that you are in.")


@click.group()
def memory() -> None:
    """Manage the notes that agents share in a project. They reach the model only if headroom_memory is set."""


@memory.command()
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@project_option
@configured
@for_user
def add(config: Config, store: Store, words: tuple[str, ...], project: str | None) -> None:
    """Save a note."""
    try:
        note = notes.new_note(" ".join(words))
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    project = _project(config, project)
    store.write(put=notes.stored(project, note))
    click.echo(f"Saved in {project} as note {note.id}.")


@memory.command("list")
@project_option
@configured
@for_user
def list_notes(config: Config, store: Store, project: str | None) -> None:
    """Print the project's notes, oldest first."""
    project = _project(config, project)
    _print(sorted(_notes(store, project), key=lambda note: note.at), f"{project} has no notes.")


@memory.command()
@click.argument("words", nargs=-1, required=True, metavar="QUERY")
@project_option
@configured
@for_user
def search(config: Config, store: Store, words: tuple[str, ...], project: str | None) -> None:
    """Print the notes that match, best first."""
    project = _project(config, project)
    _print(notes.rank(_notes(store, project), " ".join(words)), f"No note in {project} matches.")


@memory.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@project_option
@configured
@for_user
def rm(config: Config, store: Store, ids: tuple[str, ...], project: str | None) -> None:
    """Delete notes."""
    project = _project(config, project)
    if missing := set(ids) - {note.id for note in _notes(store, project)}:
        raise click.ClickException(f"This project has no note {min(missing)}. Nothing was deleted.")
    store.delete([keys.notes_of(project) + each for each in ids])
    store.tidy()


def _project(config: Config, given: str | None) -> str:
    if given and Path(given).is_dir():
        return project_root(str(Path(given).absolute()))
    return project_root(project_named(given or config.values["project"] or "."))


def _notes(store: Store, project: str) -> list[notes.Note]:
    return notes.decode(store.scan(keys.notes_of(project)))


def _print(found: Iterable[notes.Note], otherwise: str) -> None:
    lines = [f"{note.id}  {printable(note.text)}" for note in found]
    click.echo("\n".join(lines) or otherwise, err=not lines)
