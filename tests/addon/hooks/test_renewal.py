"""A proxy that runs for years."""

import subprocess
import sys

from tests.support.processes import bare_environment

# The proxy and its client share a process, and so a clock. OpenSSL has its own, so `cryptography` does the checking.
YEARS = """
import socket, ssl, sys
from datetime import UTC, datetime, timedelta
import time_machine
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store
from headroom_mitm import config
from headroom_mitm.launch import proxy

def leaf(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"CONNECT localhost:1 HTTP/1.1\\r\\n\\r\\n")
        connection.recv(1000)
        with ssl._create_unverified_context().wrap_socket(connection, server_hostname="localhost") as tls:
            return x509.load_der_x509_certificate(tls.getpeercert(True))

def trusted(path):
    return Store(x509.load_pem_x509_certificates(open(path, "rb").read()))

chosen = config.load(["headroom_hosts=localhost:1", "connection_strategy=lazy"])
with proxy.in_thread(proxy.Proxy(chosen, {}), lambda *_: None) as running:
    path = running.trust["NODE_EXTRA_CA_CERTS"]
    loaded = trusted(path)
    for days in (0, 250, 500, 750, 1000):
        with time_machine.travel(timedelta(days=days)):
            certificate = leaf(running.port)
            for store in (loaded, trusted(path)):
                policy = PolicyBuilder().store(store).time(datetime.now(UTC))
                policy.build_server_verifier(x509.DNSName("localhost")).verify(certificate, [])
            loaded = trusted(path)
            print(days)
"""


def test_certificates_renew_without_a_restart_for_new_clients_and_for_running_ones(home):
    done = subprocess.run([sys.executable, "-c", YEARS], env=bare_environment(home), capture_output=True, text=True)
    assert done.stdout.split() == ["0", "250", "500", "750", "1000"], done.stderr
