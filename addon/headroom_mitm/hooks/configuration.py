"""Headroom's options inside mitmproxy: it declares them, checks them, and turns them into the engine's settings."""

import logging
from collections.abc import Mapping
from typing import Any

from mitmproxy import addonmanager, ctx, exceptions, http

from headroom_core.settings import Settings
from headroom_mitm import options
from headroom_mitm.options import OPTIONS, PREFIX, BadOption

logger = logging.getLogger(__name__)

FIXED_AT_START = ("store", "metrics_port")


class Configuration:
    """The addon that holds the current value of every option."""

    name = "headroom-configuration"

    def __init__(self) -> None:
        self.values: Mapping[str, Any] = {}
        """Every option, without the prefix. It is empty while a bad option is stopping start-up."""
        self.settings = Settings()

    def settings_for(self, flow: http.HTTPFlow) -> Settings:
        """The settings that apply to one flow's requests."""
        return self.settings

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
        ctx.options.process_deferred()
        for name in ctx.options.deferred:
            if name.startswith(PREFIX):
                raise options.unknown(name)
        self._files = options.UserFiles.read()
        self._adopt(_current())

    def _adopt(self, values: Mapping[str, Any]) -> None:
        options.check(values)
        self.settings = options.settings_of(values, self._files)
        self.values = values


def _current() -> dict[str, Any]:
    return {name: getattr(ctx.options, PREFIX + name) for name in OPTIONS}
