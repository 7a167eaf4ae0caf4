"""Where things are on this machine."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def state_folder() -> Path:
    return platformdirs.user_state_path("headroom", appauthor=False)


def config_folder() -> Path:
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
    """That of a worktree. Any folder could claim to be one, so the repository has to name it in turn."""
    with suppress(OSError, ValueError):
        record = (folder / (folder / ".git").read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        if (record / (record / "gitdir").read_text("utf-8").strip()).resolve() == folder / ".git":
            repository = record.parents[1]
            return repository.parent if repository.name == ".git" else repository
    return folder
