"""Each request, priced for the status line."""

from mitmproxy import addonmanager, http

from headroom_core.exchange import Exchange
from headroom_core.store import users
from headroom_core.usage import catalogue
from headroom_core.usage.savings import Accountant
from headroom_mitm.hooks.service import Service, user_of
from headroom_mitm.observers import status


class Figures:
    """The addon that loads the prices, and gives each request's account to the status files."""

    name = "headroom-figures"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._status_files = status.StatusFiles()
        self._accountant: Accountant | None = None

    def load(self, loader: addonmanager.Loader) -> None:
        if self._service.engine:
            catalogue.load()
            status.delete_old()
            self._service.observers.append(self._observe)

    def _observe(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        if user_of(flow) != users.SINGLE_USER:  # A file is named by its session alone, and is read on this machine.
            return
        self._accountant = self._accountant or Accountant(self._service.configuration.settings.prices)
        self._status_files.observe(exchange, self._accountant.account_of(exchange.manifest))
