import secrets
from contextlib import closing

import pytest

from headroom_core.store import open_store
from tests.support.gateway import Certificate, Gateway, Member, token_for


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def start_gateway(home, server, certificate, started):
    return lambda *arguments, **options: started(Gateway(home, server, certificate, *arguments, **options))


@pytest.fixture(scope="session")
def store_url(tmp_path_factory):
    return f"sqlite://{tmp_path_factory.mktemp('store')}/team.db"


@pytest.fixture
def store(store_url):
    with closing(open_store(store_url)) as opened:
        yield opened


@pytest.fixture(scope="session")
def shared_gateway(listening, certificate, store_url, tmp_path_factory):
    options = ["--store", store_url, "--set", "headroom_memory=tool"]
    process = Gateway(tmp_path_factory.mktemp("home"), listening, certificate, *options)
    yield process
    process.kill()


@pytest.fixture
def gateway(shared_gateway):
    """A gateway on SQLite, shared between tests."""
    before = len(shared_gateway.log)
    yield shared_gateway
    log = shared_gateway.log[before:]
    assert not any(sign in log for sign in ("Traceback", "Error at ", "hr-")), log


@pytest.fixture
def member(server, gateway, store_url):
    """Makes a link for a new user of the shared gateway."""

    def add(kind=Member):
        name = f"user-{secrets.token_hex(4)}"
        link = kind(server, gateway, token_for(name, store_url))
        link.name = name
        return link

    return add
