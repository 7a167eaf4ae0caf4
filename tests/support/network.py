"""Hosts on a network of their own. This is only for a test that is already inside its own namespaces."""

import subprocess
from dataclasses import dataclass

SUBNET = "10.77.0"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@dataclass
class Host:
    """A network namespace."""

    name: str
    address: str

    @property
    def enter(self):
        """What goes before a command that is to run there."""
        return ["ip", "netns", "exec", self.name]


class Network:
    """A bridge, on which this process has `address`."""

    address = f"{SUBNET}.1"

    def __init__(self):
        self._count = 1
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
        ip("link add switch type bridge")
        ip(f"address add {self.address}/24 dev switch")
        ip("link set switch up")

    def island(self, name):
        """A host with nothing but loopback."""
        ip(f"netns add {name}")
        ip(f"-n {name} link set lo up")
        return Host(name, "127.0.0.1")

    def host(self, name):
        """A host on the bridge."""
        self.island(name)
        self._count += 1
        address = f"{SUBNET}.{self._count}"
        ip(f"link add {name} master switch up type veth peer name eth0 netns {name}")
        ip(f"-n {name} address add {address}/24 dev eth0")
        ip(f"-n {name} link set eth0 up")
        return Host(name, address)
