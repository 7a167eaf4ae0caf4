"""Real Redis servers that work together: under Sentinel, or as a Cluster."""

from redis import Redis as Client

from tests.support.processes import Process, Redis, eventually, free_port

SERVICE = "headroom"


class Sentinel(Process):
    ready = "+monitor master"

    def __init__(self, home, master, quorum, password="", host=None):
        self.port = free_port()
        self.address = host.address if host else "127.0.0.1"
        lines = [
            f"bind {self.address}",
            f"port {self.port}",
            "protected-mode no",
            f"sentinel monitor {SERVICE} {master.address} {master.port} {quorum}",
            f"sentinel down-after-milliseconds {SERVICE} 1000",
            f"sentinel failover-timeout {SERVICE} 4000",
        ]
        if password:
            lines += [f"sentinel auth-pass {SERVICE} {password}"]
        file = home / f"sentinel-{self.port}.conf"
        file.write_text("\n".join(lines))
        super().__init__(["redis-server", file, "--sentinel"], home, host=host)


class Watched:
    """A master, its replica and their Sentinels. `hosts` has a host for each of the two, and one for the Sentinels."""

    def __init__(self, home, started, sentinels=1, password="hunter2", hosts=(None, None, None)):
        self.password = password
        options = ["--requirepass", password, "--masterauth", password, "--repl-diskless-sync-delay", "0"]
        options += ["--repl-diskless-load", "swapdb"]
        self.master = started(Redis(home, *options, host=hosts[0]))
        following = ["--replicaof", self.master.address, self.master.port]
        self.replica = started(Redis(home, *options, *following, host=hosts[1]))
        eventually(lambda: "Finished with success" in self.replica.log)
        quorum = sentinels // 2 + 1
        self.sentinels = [started(Sentinel(home, self.master, quorum, password, hosts[2])) for _ in range(sentinels)]
        for sentinel in self.sentinels:
            eventually(lambda sentinel=sentinel: "+slave slave" in sentinel.log)
            eventually(lambda sentinel=sentinel: sentinel.log.count("+sentinel sentinel") == sentinels - 1)
        addresses = ",".join(f"{each.address}:{each.port}" for each in self.sentinels)
        self.url = f"redis+sentinel://:{password}@{addresses}/{SERVICE}"

    def settle(self):
        """Wait until the replica has all that was written."""
        with Client(self.master.address, self.master.port, password=self.password) as client:
            client.set("settled", 1)
            assert client.wait(1, 4000) == 1

    @property
    def has_failed_over(self):
        return all("+switch-master" in sentinel.log for sentinel in self.sentinels)


class Cluster:
    """Three masters, and with `replicas` one replica for each."""

    def __init__(self, home, started, replicas=False):
        self.nodes = [started(self._node(home)) for _ in range(6 if replicas else 3)]
        clients = [Client("127.0.0.1", node.port) for node in self.nodes]
        for number, client in enumerate(clients[:3]):
            client.execute_command("CLUSTER ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
        for client in clients:
            for node in self.nodes:
                client.execute_command("CLUSTER MEET", "127.0.0.1", node.port, node.bus)
        eventually(lambda: all("state changed: ok" in node.log for node in self.nodes))
        for master, replica, node in zip(clients, clients[3:], self.nodes[3:], strict=False):
            replica.execute_command("CLUSTER REPLICATE", master.execute_command("CLUSTER MYID"))
            eventually(lambda node=node: "Finished with success" in node.log)
        for client in clients:
            client.close()
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)

    @staticmethod
    def _node(home):
        bus = free_port()
        options = ["--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-config-file", f"node-{bus}.conf"]
        options += ["--cluster-node-timeout", 1000, "--repl-diskless-sync-delay", 0, "--repl-diskless-load", "swapdb"]
        node = Redis(home, *options, "--cluster-replica-validity-factor", 0)
        node.bus = bus
        return node
