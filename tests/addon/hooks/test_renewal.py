"""A proxy that runs for years."""

import subprocess
import sys

from tests.support.processes import ROOT, bare_environment

# The proxy and its client share a process, and so a clock. OpenSSL has its own, so `cryptography` does the checking.
YEARS = """
import os, socket, ssl, sys, threading
from datetime import UTC, datetime, timedelta
import time_machine
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store
from headroom_mitm import config
from headroom_mitm.launch import proxy, record
from tests.support.processes import eventually, free_port

def leaf(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"CONNECT localhost:1 HTTP/1.1\\r\\n\\r\\n")
        connection.recv(1000)
        with ssl._create_unverified_context().wrap_socket(connection, server_hostname="localhost") as tls:
            return x509.load_der_x509_certificate(tls.getpeercert(True))

def trusted(path):
    return Store(x509.load_pem_x509_certificates(open(path, "rb").read()))

def travel():
    try:
        (running,) = eventually(record.serving, 60).values()
        path = running.trust["NODE_EXTRA_CA_CERTS"]
        loaded = trusted(path)
        for days in (0, 250, 500, 750, 1000):
            with time_machine.travel(timedelta(days=days)):
                certificate = leaf(running.port)
                for store in (loaded, trusted(path)):
                    policy = PolicyBuilder().store(store).time(datetime.now(UTC))
                    policy.build_server_verifier(x509.DNSName("localhost")).verify(certificate, [])
                loaded = trusted(path)
                print(days, file=sys.stderr, flush=True)
    finally:
        os._exit(0)

threading.Thread(target=travel).start()
proxy.serve(config.load(["headroom_hosts=localhost:1"]), free_port(), web=False)
"""


def test_certificates_renew_without_a_restart_for_new_clients_and_for_running_ones(home):
    done = subprocess.run(
        [sys.executable, "-c", YEARS], env=bare_environment(home), cwd=ROOT, capture_output=True, text=True
    )
    assert done.stderr.split()[-5:] == ["0", "250", "500", "750", "1000"], done.stdout
