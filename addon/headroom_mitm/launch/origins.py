"""Who is behind a connection to the background proxy, and how that process would have reached the network without us.

An installed client's settings hide its shell's variables from the client, but the system still has those that it was
started with. Reading them for each connection is what lets a laptop move between networks.
"""

import re
from collections import deque
from collections.abc import Callable, Mapping

from headroom_mitm import hosts
from headroom_mitm.clients import BY_COMMAND
from headroom_mitm.hooks.routing import Origin
from headroom_mitm.launch import processes
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.processes import UserProcess
from headroom_mitm.launch.record import INSTALLED_USER, Record
from headroom_mitm.launch.runs import Run
from headroom_mitm.trust import variables

PROCESSES_REMEMBERED = 8


class Origins:
    """Finds each connection's origin."""

    def __init__(self, record: Record, own_hosts: list[str], roots_for: Callable[[Mapping[str, str]], str]) -> None:
        """`own_hosts` are those that every client has. `roots_for` gives the bundle for a client's variables."""
        self._record = record
        self._own_hosts = own_hosts
        self._roots_for = roots_for
        self._recent: deque[int] = deque(maxlen=PROCESSES_REMEMBERED)

    def of(self, user: str, client_port: int) -> Origin:
        """This reads files and the table of processes, so it is not for the event loop."""
        peer = processes.connected_from(client_port, self._record.port, list(self._recent))
        if peer and peer.pid not in self._recent:
            self._recent.appendleft(peer.pid)
        has_sandbox = bool(peer and peer.client and peer.client.has_sandbox)
        if run := Run.of_user(user):
            network = variables.network(run.environment, BY_COMMAND.get(run.client))
            return Origin(
                network,
                roots=self._roots_for(run.environment),
                decrypted=self._decrypted(run.hosts),
                has_sandbox=has_sandbox,
            )
        at_install = self._record.spec.environment
        process = _first_without_ours(peer)
        launch = Launch.of_client(process and process.client, environment=process.environment if process else {})
        if process and launch.settings and user == INSTALLED_USER:
            launch.settings.on_connection(launch.start, process.pid, launch.network)
        return Origin(
            variables.network(launch.network, launch.client),
            earlier=variables.network(at_install, launch.client),
            roots=self._roots_for(at_install | launch.network),
            decrypted=self._decrypted([]) if user == INSTALLED_USER else None,
            has_sandbox=has_sandbox,
        )

    def _decrypted(self, more: list[str]) -> re.Pattern[str]:
        return re.compile(hosts.pattern(hosts.decrypted([*self._own_hosts, *more])), re.IGNORECASE)


def _first_without_ours(process: UserProcess | None) -> UserProcess | None:
    """The process, or the client that started it. A hook or an MCP server has our variables and not the shell's."""
    ancestor = process
    while ancestor and not variables.show_the_users_own(ancestor.environment):
        ancestor = UserProcess.of(ancestor.parent)
    return ancestor or process
