"""Who is behind a connection to the background proxy, and how that process would have reached the network without us.

An installed client's settings hide its shell's variables from the client, but the system still has those that it was
started with. Reading them for each connection is what lets a laptop move between networks.
"""

import re
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from headroom_core.faults import contained
from headroom_mitm import hosts
from headroom_mitm.clients import BY_COMMAND
from headroom_mitm.hooks.routing import Caller
from headroom_mitm.launch import processes
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.processes import UserProcess
from headroom_mitm.launch.record import INSTALLED_USER, ProxyRecord
from headroom_mitm.launch.runs import Run
from headroom_mitm.standby.networks import Network
from headroom_mitm.trust import bundles, variables

PROCESSES_REMEMBERED = 8


class Callers:
    """Finds each connection's caller."""

    def __init__(
        self, record: ProxyRecord, own_hosts: list[str], bundles_for: Callable[[Mapping[str, str]], bundles.Bundles]
    ) -> None:
        """`own_hosts` are those that every client has."""
        self._record = record
        self._own_hosts = own_hosts
        self._bundles_for = bundles_for
        self._recent: deque[int] = deque(maxlen=PROCESSES_REMEMBERED)

    def of(self, user: str, client_port: int, profile: str) -> Caller:
        """This reads files and the table of processes, so it is not for the event loop.

        `profile` is the folder of the installed client whose route `install` or `doctor` is trying, if any.
        """
        with contained("A connection takes the route that `install` found."):
            peer = processes.connected_from(client_port, self._record.port, list(self._recent))
            return self._find(user, peer, profile)
        return Caller(Network(), variables.network(self._record.spec.environment, None))

    def _find(self, user: str, peer: UserProcess | None, profile: str) -> Caller:
        if peer and peer.pid not in self._recent:
            self._recent.appendleft(peer.pid)
        has_sandbox = bool(peer and peer.client and peer.client.has_sandbox)
        if run := Run.of_user(user):
            own = variables.network(run.environment, BY_COMMAND.get(run.client))
            return Caller(own, Network(), self._roots(run.environment), self._decrypted(run.hosts), has_sandbox)
        at_install = self._record.spec.environment
        launch = _launch_of(peer)
        if command := self._record.profiles.get(profile):
            launch = Launch.of_profile(profile, command, launch.shell)
        if peer and peer.client and launch.settings and user == INSTALLED_USER:
            launch.settings.on_connection(launch.start, peer.pid, launch.network)
        own, earlier = (variables.network(each, launch.client) for each in (launch.network, at_install))
        decrypted = self._decrypted([]) if user == INSTALLED_USER else None
        return Caller(own, earlier, self._roots(at_install | launch.network), decrypted, has_sandbox)

    def _roots(self, environment: Mapping[str, str]) -> str:
        with suppress(OSError):  # The disk is full.
            return self._bundles_for(environment).upstream
        return ""

    def _decrypted(self, more: list[str]) -> re.Pattern[str]:
        return re.compile(hosts.pattern(hosts.decrypted([*self._own_hosts, *more])), re.IGNORECASE)


def _launch_of(process: UserProcess | None) -> Launch:
    """How a process was started. A hook, an MCP server or a job has our variables, so the client above it is asked."""
    while process and not variables.show_the_users_own(process.environment):
        process = UserProcess.of(process.parent)
    if not process:
        return Launch.of_client(None, environment={})
    return Launch.of_client(process.client, environment=process.environment)
