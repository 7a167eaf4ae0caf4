"""A team's gateway, and the way to the provider through it."""

import http.client
import json
import ssl
from contextlib import closing

import trustme
from websockets.sync.client import connect

from headroom_core.store import open_store, users
from headroom_mitm.team import tokens
from tests.support.links import Https, WebSocket
from tests.support.processes import BIN, Process, free_port

NAME = "headroom.example"


class Certificate:
    """What an operator gets from a CA that members already trust."""

    def __init__(self, folder):
        self.file, self.ca_file = folder / "gateway.pem", folder / "gateway-ca.pem"
        root = trustme.CA()
        root.cert_pem.write_to_path(self.ca_file)
        issued = root.create_child_ca().issue_cert(NAME, "localhost", "127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(self.file)


class Gateway(Process):
    ready = "Headroom is ready"

    def __init__(self, home, server, certificate, *arguments, program=(BIN / "headroom",), host=None, port=None):
        """With no `--provider` among the arguments, both providers are the server."""
        self.port = port or free_port()
        self.address = host.address if host else "127.0.0.1"
        self.url, self.ca_file = f"https://{self.address}:{self.port}", certificate.ca_file
        command = [*program, "gateway", "--cert", certificate.file, "--host", self.address, "--port", self.port]
        if "--provider" not in arguments:
            command += ["--provider", f"anthropic={server.url}", "--provider", f"openai={server.url}"]
        super().__init__([*command, *arguments], home, {"SSL_CERT_FILE": str(server.ca_file)}, host)

    def ask(self, method, path, headers=(), body=None):
        """The status and any JSON of one request, on a connection of its own."""
        context = ssl.create_default_context(cafile=self.ca_file)
        context.check_hostname = False
        with closing(http.client.HTTPSConnection(self.address, self.port, context=context, timeout=30)) as connection:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            is_json = "json" in response.getheader("content-type", "")
            return response.status, json.loads(response.read()) if is_json else None


def token_for(name, store_url):
    with closing(open_store(store_url)) as store:
        users.enrol(store, name)
        return tokens.issue(store, name)


def base_path(path):
    return ("/anthropic" if "/messages" in path else "/openai") + path


class Member(Https):
    """By a gateway's base URL, with a token."""

    def __init__(self, server, gateway, token):
        super().__init__(server, gateway)
        self.token = token

    def connect(self):
        self.connection = http.client.HTTPSConnection("127.0.0.1", self.proxy.port, context=self.tls(), timeout=60)

    def open(self, path, headers, body):
        return super().open(base_path(path), headers | {tokens.HEADER: self.token}, body)


class MemberSocket(WebSocket):
    """The same, on a WebSocket."""

    def __init__(self, server, gateway, token):
        super().__init__(server, gateway)
        self.token = token

    def send(self, path, headers, body):
        if not self.connection:
            url = self.proxy.url.replace("https", "wss") + base_path(path)
            options = {"ssl": self.tls(), "proxy": None, "max_size": None, "user_agent_header": None}
            headers = headers | {tokens.HEADER: self.token}
            self.connection = connect(url, additional_headers=headers, **options).__enter__()
        return super().send(path, headers, body)
