"""Flows that mitmproxy saved, HTTP and WebSocket."""

from collections.abc import Iterator
from typing import BinaryIO

from mitmproxy import exceptions, http, io

from headroom_core.wire import frames, sse
from headroom_core.wire.spans import loads
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.own_requests import is_event_stream
from headroom_mitm.hooks.relay import headers_of
from headroom_mitm.recordings.recorded import BadRecording, Recorded


def read(file: BinaryIO) -> Iterator[Recorded]:
    try:
        for flow in io.FlowReader(file).stream():
            if isinstance(flow, http.HTTPFlow) and flow.websocket:
                yield from _frames(flow)
            elif isinstance(flow, http.HTTPFlow) and flow.response and flow.response.status_code == 200:
                yield _exchange(flow, flow.response)
    except exceptions.FlowReadException:
        raise BadRecording("is cut short or damaged, and was read only that far") from None


def _exchange(flow: http.HTTPFlow, response: http.Response) -> Recorded:
    request = flow.request
    recorded = Recorded(flow.id, request.timestamp_start, request.path, headers_of(request), codings.decoded(request))
    if isinstance(answer := codings.decoded(response), bytes):
        if is_event_stream(response):
            events = (loads(event.data) for event in sse.Parser().feed(answer + b"\n\n"))
            recorded.events = [event for event in events if isinstance(event, dict)]
        else:
            recorded.document = answer
    return recorded


def _frames(flow: http.HTTPFlow) -> list[Recorded]:
    assert flow.websocket
    found: list[Recorded] = []
    headers, lanes = headers_of(flow.request), dict[str, list[dict[str, object]]]()
    for message in flow.websocket.messages:
        if message.from_client and frames.is_request(message.content):
            events = lanes[frames.lane_of_request(message.content)] = []
            key, path = f"{flow.id}/{len(found)}", flow.request.path
            found.append(Recorded(key, message.timestamp, path, headers, message.content, events=events))
        elif not message.from_client and isinstance(event := loads(message.content), dict):
            lanes.get(frames.lane_of(event), []).append(event)
    return found
