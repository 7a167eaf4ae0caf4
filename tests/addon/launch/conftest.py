import pytest

from tests.support.background import stop_proxies


@pytest.fixture(autouse=True)
def no_proxy_is_left(home):
    yield
    stop_proxies(home)
