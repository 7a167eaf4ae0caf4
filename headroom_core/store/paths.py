"""Where things are on this machine."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def state_folder() -> Path:
    """The folder of the default store, the CA and the logs."""
    return platformdirs.user_state_path("headroom", appauthor=False)


def config_folder() -> Path:
    """The folder of the files that a user edits."""
    return platformdirs.user_config_path("headroom", appauthor=False)


def project_root(folder: str) -> str:
    """The Git checkout that holds a folder, or else the folder. What is no absolute path is a project's name."""
    if not Path(folder).is_absolute():
        return folder
    path = Path(os.path.realpath(folder))
    # A home folder under Git, for its dotfiles, does not make all that is in it one project.
    checkouts = (each for each in (path, *path.parents) if each != Path.home() and os.path.lexists(each / ".git"))
    return str(_main_checkout(next(checkouts, path)))


def _main_checkout(folder: Path) -> Path:
    """The main checkout of a worktree, or else the folder itself.

    Any folder could claim to be a worktree, so the repository has to name it in turn.
    """
    with suppress(OSError, ValueError):
        record = _path_in(folder / ".git")
        if _path_in(record / "gitdir") == folder / ".git":
            repository = record.parents[1]
            if repository.name == ".git":
                return repository.parent
            return repository
    return folder


def _path_in(file: Path) -> Path:
    """The path that one of Git's link files holds."""
    target = file.read_text("utf-8").removeprefix("gitdir:").strip()
    return (file.parent / target).resolve()
