"""Where things are on this machine."""

import os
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
    return str(next(checkouts, path))
