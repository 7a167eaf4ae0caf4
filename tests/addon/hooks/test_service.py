import asyncio
import threading
from unittest.mock import Mock

from mitmproxy.test import tflow

from headroom_core.exchange import Ending
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.service import Service


def test_a_response_does_not_wait_for_the_look_ahead_that_follows_it():
    started, released = threading.Event(), threading.Event()
    engine = Mock(look_ahead=Mock(side_effect=lambda exchange: (started.set(), released.wait(10))))
    service = Service(Configuration())
    service.engine_for = lambda flow: engine

    async def finish():
        ended = await service.finish(tflow.tflow(), Mock(), Ending(200))
        assert not started.is_set()
        assert await asyncio.to_thread(started.wait, 10)
        released.set()
        engine.look_ahead.assert_called_once_with(ended)

    asyncio.run(finish())
