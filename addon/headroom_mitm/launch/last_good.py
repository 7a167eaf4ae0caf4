"""What the last worker knew: for the next, if the user's options are bad, and for the keeper, if none can run."""

import logging
import os
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from headroom_core import open_store
from headroom_core.settings import Settings
from headroom_core.store.base import BadStore, StoreError
from headroom_mitm import config, files, options
from headroom_mitm.config import COMMAND_LINE, Choice, Config
from headroom_mitm.launch import record
from headroom_mitm.launch.record import Spec
from headroom_mitm.options import BadOption, UserFiles
from headroom_mitm.standby.control import MEMORY

logger = logging.getLogger("headroom.worker")


def recall() -> dict[str, Any]:
    return files.load(record.folder() / MEMORY, dict[str, Any]) or {}


def remember(**facts: object) -> None:
    known = recall()
    if known | facts != known:
        with suppress(OSError):
            files.save(record.folder() / MEMORY, known | facts)


def choose(spec: Spec) -> tuple[Config, str]:
    """The present options, or else the last good ones and why. To replay with those is better than to pass through."""
    try:
        os.chdir(spec.folder or ".")
        chosen = _with_values(config.load([], {}).choices, spec.values, spec)
        options.check(chosen.values)
        chosen.settings  # noqa: B018 (this reads the user's other files)
        _check_store(chosen.values["store"])
    except (BadOption, BadStore, OSError) as error:
        if not (values := recall().get("values")):
            raise BadOption(str(error)) from None
        logger.warning("%s The last good options stay in use.", error)
        chosen = _with_values(config.defaults(), values | {"project": ""}, spec)
        chosen.files = UserFiles(Settings().prices, frozenset())
        return chosen, str(error)
    return chosen, ""


def _with_values(choices: dict[str, Choice], values: Mapping[str, Any], spec: Spec) -> Config:
    given = {name: Choice(values[name], COMMAND_LINE) for name in values.keys() & choices.keys()}
    return Config(choices | given, spec.mitmproxy_options)


def _check_store(url: str) -> None:
    """Raises `BadStore` for a store that will never work. One that is down for now is no reason not to start."""
    with closing(open_store(url)) as store:
        try:
            store.check()
        except StoreError as error:
            if isinstance(error, BadStore):
                raise
