"""Headroom's options inside mitmproxy: it declares them, checks them, and turns them into the engine's settings."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any

from cachetools import LRUCache
from mitmproxy import addonmanager, ctx, exceptions, http

from headroom_core.settings import Settings
from headroom_mitm import config, options
from headroom_mitm.config import Config
from headroom_mitm.launch.runs import Run
from headroom_mitm.options import OPTIONS, PREFIX, BadOption

logger = logging.getLogger(__name__)

FIXED_AT_START = ("store", "metrics_port", "metrics_host", "metrics_by_user")
RUNS_REMEMBERED = 256


class Configuration:
    """The addon that holds the current value of every option."""

    name = "headroom-configuration"

    def __init__(self, given: Config | None = None) -> None:
        """`given` holds the options of a `headroom` command. Under plain mitmproxy they are read here."""
        self.values: Mapping[str, Any] = {}
        """Every option, without the prefix. It is empty while a bad option is stopping start-up."""
        self.settings = Settings()
        self._given = given
        self._runs: LRUCache[str, Run | None] = LRUCache(RUNS_REMEMBERED)
        self._settings_by_run: LRUCache[str, Settings] = LRUCache(RUNS_REMEMBERED)

    def run_of(self, flow: http.HTTPFlow) -> Run | None:
        """The `headroom run` that a flow came through. It is named by the user in the client's proxy URL."""
        user, _ = flow.metadata.get("proxyauth") or ("", "")
        if user not in self._runs:
            self._runs[user] = Run.of_user(user)
        return self._runs[user]

    def settings_for(self, flow: http.HTTPFlow) -> Settings:
        """The settings that apply to one flow's requests."""
        run = self.run_of(flow)
        if not run:
            return self.settings
        if run.id not in self._settings_by_run:
            settings = options.settings_of({**self.values, **run.values}, self._files)
            self._settings_by_run[run.id] = dataclasses.replace(settings, run=run.id)
        return self._settings_by_run[run.id]

    def client_has_left(self, flow: http.HTTPFlow) -> bool:
        """Whether the flow came through a `headroom run` that has ended since."""
        run = self.run_of(flow)
        return run is not None and not run.is_going

    def load(self, loader: addonmanager.Loader) -> None:
        for name, option in OPTIONS.items():
            loader.add_option(PREFIX + name, option.type, option.default, option.help, option.choices)
        try:
            self._start()
        except (BadOption, exceptions.OptionsError, TypeError) as error:
            # An error in the log stops start-up. One that is raised here would leave mitmproxy running without us.
            logger.error("%s", error)
            ctx.options.deferred.clear()

    def configure(self, updated: set[str]) -> None:
        values = _current()
        if not self.values or values == self.values:
            return
        for name in FIXED_AT_START:
            if values[name] != self.values[name]:
                raise exceptions.OptionsError(f"{PREFIX}{name} can be set only at start-up.")
        try:
            self._adopt(values)
        except BadOption as error:
            raise exceptions.OptionsError(str(error)) from None

    def _start(self) -> None:
        if self._given:
            self._files = self._given.files
            _set(self._given.choices)
        else:
            self._files = options.UserFiles.read()
            _set(config.in_own_file() | config.in_variables(os.environ))
            _take_mitmproxys_values()
        self._adopt(_current())

    def _adopt(self, values: Mapping[str, Any]) -> None:
        options.check(values)
        self.settings = options.settings_of(values, self._files)
        self.values = values


def _set(choices: Mapping[str, config.Choice]) -> None:
    ctx.options.update(**{PREFIX + name: choice.value for name, choice in choices.items()})


def _take_mitmproxys_values() -> None:
    """Apply what mitmproxy read from `--set` and `config.yaml` before it knew our options."""
    deferred = ctx.options.deferred
    for key in [key for key in deferred if key.startswith(PREFIX)]:
        name = key.removeprefix(PREFIX)
        if name not in OPTIONS:
            raise options.unknown(key)
        if isinstance(deferred[key], str):
            deferred[key] = options.converted(name, deferred[key])
    ctx.options.process_deferred()
    for warning in config.misspelt_variables(os.environ):
        logger.warning("%s", warning)


def _current() -> dict[str, Any]:
    return {name: options.converted(name, getattr(ctx.options, PREFIX + name)) for name in OPTIONS}
