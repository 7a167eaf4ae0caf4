"""The four API shapes, written apart from the product's own readers so that the two check each other.

A conversation is a flat list of `Part`s. Each dialect turns parts into history items and responses, and back.
"""

import json
from dataclasses import dataclass, field
from itertools import groupby, pairwise

ASSISTANT = ("thinking", "said", "call")
HOUR = 3600


@dataclass(frozen=True)
class Part:
    kind: str
    """tool, system, user, thinking, said, call, result or other."""
    text: str = ""
    id: str = ""
    name: str = ""
    error: bool = False
    marked: int = field(default=0, compare=False)
    """The lifetime of its cache marker, in seconds."""


def canonical(value):
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def by_role(parts):
    return [(theirs, list(run)) for theirs, run in groupby(parts, lambda part: part.kind in ASSISTANT)]


def text_of(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def schema():
    return {"type": "object", "properties": {"command": {"type": "string"}}}


class Dialect:
    def lifetime(self, part):
        """For how long the prompt up to this part is cached."""
        return 1800

    def objection(self, body, headers):
        """Why the provider would refuse a request for its form."""
        return ""


def marker_of(block):
    if "cache_control" not in block:
        return 0
    return HOUR if block["cache_control"].get("ttl") == "1h" else 300


class Anthropic(Dialect):
    name, path, model = "anthropic", "/v1/messages", "claude-sonnet-4-5"

    def request(self, system, tools, parts, stream):
        declared = [{"name": name, "description": name, "input_schema": schema()} for name in tools]
        body = {"model": self.model, "max_tokens": 99, "system": system, "messages": self.items(parts)}
        return self.path, body | {"stream": stream} | ({"tools": declared} if tools else {})

    def items(self, parts):
        roles = by_role(parts)
        return [
            {"role": "assistant" if theirs else "user", "content": list(map(self.block, run))} for theirs, run in roles
        ]

    def block(self, part):
        ttl = {"ttl": "1h"} if part.marked == HOUR else {}
        mark = {"cache_control": {"type": "ephemeral"} | ttl} if part.marked else {}
        if part.kind == "thinking":
            return {"type": "thinking", "thinking": "Hm.", "signature": part.text}
        if part.kind == "call":
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(part.text)}
        if part.kind == "result":
            return {"type": "tool_result", "tool_use_id": part.id, "content": part.text, "is_error": part.error} | mark
        return {"type": "text", "text": part.text} | mark

    def head(self, body):
        tools = [tool for tool in body.get("tools", []) if not tool.get("defer_loading")]
        system = self.parts([{"role": "system", "content": body.get("system", [])}])
        declared = [
            Part(
                "tool",
                canonical({k: v for k, v in tool.items() if k != "cache_control"}),
                name=tool["name"],
                marked=marker_of(tool),
            )
            for tool in tools
        ]
        return declared + [part for part in system if not part.text.startswith("x-anthropic-billing-header")]

    def history(self, body):
        return self.parts(body["messages"])

    def parts(self, items):
        found = []
        for item in items:
            content, kind = item["content"], "said" if item["role"] == "assistant" else item["role"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                marked = marker_of(block)
                if block["type"] == "thinking":
                    found.append(Part("thinking", block["signature"]))
                elif block["type"] == "tool_use":
                    found.append(Part("call", canonical(block["input"]), block["id"], block["name"], marked=marked))
                elif block["type"] == "tool_result":
                    text, failed = text_of(block.get("content")), block.get("is_error", False)
                    found.append(Part("result", text, block["tool_use_id"], error=failed, marked=marked))
                elif block["type"] == "tool_addition":
                    tool = block["tool"].get("definition") or block["tool"]
                    found.append(Part("tool", canonical(tool), name=tool["name"], marked=marked))
                else:
                    found.append(Part(kind, block.get("text", block["type"]), marked=marked))
        return found

    def parent(self, body):
        return body.get("thread", {}).get("previous_message_id")

    def lifetime(self, part):
        return part.marked

    def objection(self, body, headers):
        messages = body["messages"]
        if body.get("max_tokens") == 0 and (body.get("stream") or "thread" in body):
            return "max_tokens: 0 is not allowed here."
        if any(message["content"] == [] and message["role"] != "system" for message in messages):
            return "A message needs content."
        if any((one["role"], two["role"]) == ("assistant", "system") for one, two in pairwise(messages)):
            return "A system message must follow a user message."
        lists = [message["content"] for message in messages if isinstance(message["content"], list)]
        for tool in [block["tool"] for blocks in lists for block in blocks if block["type"] == "tool_addition"]:
            beta = "inline-tools" if "definition" in tool else "mid-conversation-tool-changes"
            if beta not in headers.get("anthropic-beta", "") or "-4-" in body["model"]:
                return "This request cannot add a tool."
            if "name" in tool and "tools" in body and tool["name"] not in [each["name"] for each in body["tools"]]:
                return "The added tool is not among the tools."
        return ""

    def cut_off(self, document):
        document["stop_reason"] = "max_tokens"

    def document(self, key, parts, usage):
        read, written, uncached, output = usage
        counts = {"input_tokens": uncached, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        stop = "tool_use" if parts and parts[-1].kind == "call" else "end_turn"
        message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": self.model, "stop_reason": stop}
        return message | {"content": list(map(self.block, parts)), "usage": counts | {"output_tokens": output}}

    def events(self, document):
        yield {"type": "message_start", "message": document | {"content": [], "stop_reason": None}}
        for index, block in enumerate(document["content"]):
            if block["type"] == "tool_use":
                empty = {"input": {}}
                deltas = [
                    {"type": "input_json_delta", "partial_json": half} for half in halves(json.dumps(block["input"]))
                ]
            elif block["type"] == "text":
                empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
            else:
                empty = {"thinking": "", "signature": ""}
                deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": document["usage"]["output_tokens"]}
        yield {"type": "message_delta", "delta": {"stop_reason": document["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}

    def assemble(self, events):
        kinds = [event["type"] for event in events if event["type"].startswith("message")]
        assert kinds == ["message_start", "message_delta", "message_stop"]
        message = events[0]["message"] | {"content": []}
        for event in events:
            if event["type"] == "content_block_start":
                assert event["index"] == len(message["content"])
                message["content"].append(dict(event["content_block"]))
            elif event["type"] == "content_block_delta":
                block = message["content"][event["index"]]
                block |= {key: block.get(key, "") + piece for key, piece in event["delta"].items() if key != "type"}
            elif event["type"] == "message_delta":
                message |= event["delta"] | {"usage": message["usage"] | event["usage"]}
        for block in message["content"]:
            if "partial_json" in block:
                block["input"] = json.loads(block.pop("partial_json"))
        return message

    def reply(self, document):
        """Its id, its parts, and the input tokens that it reports."""
        size = sum(count for key, count in document["usage"].items() if "input" in key)
        return document["id"], self.parts([document]), size


class Responses(Dialect):
    name, path, model = "responses", "/v1/responses", "gpt-6-sol"

    def request(self, system, tools, parts, stream):
        declared = [{"type": "function", "name": name, "parameters": schema()} for name in tools]
        body = {"model": self.model, "instructions": system, "input": self.items(parts), "stream": stream}
        return self.path, body | ({"tools": declared} if tools else {})

    def items(self, parts):
        return list(map(self.item, parts))

    def item(self, part):
        if part.kind == "thinking":
            return {"type": "reasoning", "id": f"rs_{part.text}", "summary": [], "encrypted_content": part.text}
        if part.kind == "call":
            return {
                "type": "function_call",
                "id": f"fc_{part.id}",
                "call_id": part.id,
                "name": part.name,
                "arguments": part.text,
            }
        if part.kind == "other":
            return {"type": "compaction", "id": f"cmp_{part.text}", "encrypted_content": part.text}
        if part.kind == "result":
            return {"type": "function_call_output", "call_id": part.id, "output": part.text}
        if part.kind == "said":
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            return {
                "type": "message",
                "id": f"msg_{len(part.text)}",  # Equal replies have the same, so it must not look random.
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        return {"role": "user", "content": part.text}

    def head(self, body):
        tools = [Part("tool", canonical(tool), name=tool.get("name", "")) for tool in body.get("tools", [])]
        return [*tools, Part("system", body.get("instructions", ""))]

    def history(self, body):
        return [Part("user", body["input"])] if isinstance(body["input"], str) else self.parts(body["input"])

    def parts(self, items):
        found = []
        for item in items:
            kind = item.get("type", "message")
            if kind == "reasoning":
                found.append(Part("thinking", item["encrypted_content"]))
            elif kind.endswith("_call"):
                arguments = json.loads(item["arguments"]) if "arguments" in item else item["input"]
                found.append(Part("call", canonical(arguments), item["call_id"], item["name"]))
            elif kind.endswith("_output"):
                found.append(Part("result", text_of(item["output"]), item["call_id"]))
            elif kind == "additional_tools":
                tools = [tool for space in item["tools"] for tool in space.get("tools", [space])]
                found += [Part("tool", canonical(tool), name=tool.get("name", "")) for tool in tools]
            else:
                role = {"assistant": "said", "user": "user"}.get(item.get("role"), "system")
                found.append(Part(role, text_of(item.get("content"))))
        return found

    def parent(self, body):
        return body.get("previous_response_id")

    def cut_off(self, document):
        document["status"] = "incomplete"

    def document(self, key, parts, usage):
        read, written, uncached, output = usage
        details = {"input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written}}
        counts = details | {
            "input_tokens": read + written + uncached,
            "output_tokens": output,
            "total_tokens": sum(usage),
        }
        items = self.items(parts)
        for item in items:
            if item["type"] == "function_call" and isinstance(script := json.loads(item["arguments"]), str):
                del item["arguments"]
                item |= {"type": "custom_tool_call", "input": script}
        response = {"id": f"resp_{key}", "object": "response", "model": self.model, "status": "completed"}
        return response | {"output": items, "usage": counts}

    def events(self, document):
        events = [
            {"type": "response.created", "response": document | {"status": "in_progress", "output": [], "usage": None}}
        ]
        for index, item in enumerate(document["output"]):
            at = {"output_index": index}
            events.append(
                {
                    "type": "response.output_item.added",
                    **at,
                    "item": item | ({"content": []} if "content" in item else {}),
                }
            )
            for part in item.get("content", ()):
                at |= {"item_id": item["id"], "content_index": 0}
                events.append({"type": "response.content_part.added", **at, "part": part | {"text": ""}})
                events += [
                    {"type": "response.output_text.delta", **at, "delta": half, "logprobs": []}
                    for half in halves(part["text"])
                ]
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        events.append({"type": f"response.{document['status']}", "response": document})
        return [event | {"sequence_number": number} for number, event in enumerate(events)]

    def assemble(self, events):
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        done = [event for event in events if event["type"] == "response.output_item.done"]
        assert [event["output_index"] for event in done] == list(range(len(done)))
        created, completed = [event["response"] for event in events if "response" in event]
        assert created["id"] == completed["id"]
        assert completed["output"] == [event["item"] for event in done]
        return completed

    def reply(self, document):
        return document["id"], self.parts(document["output"]), document["usage"]["input_tokens"]


class Chat(Dialect):
    name, path, model = "chat", "/v1/chat/completions", "gpt-6-sol"

    def request(self, system, tools, parts, stream):
        declared = [{"type": "function", "function": {"name": name, "parameters": schema()}} for name in tools]
        body = {"model": self.model, "messages": [{"role": "system", "content": system}, *self.items(parts)]}
        return self.path, body | {"stream": stream} | ({"tools": declared} if tools else {})

    def items(self, parts):
        items = []
        for theirs, run in by_role(parts):
            if theirs:
                calls = [part for part in run if part.kind == "call"]
                functions = [
                    {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.text}}
                    for each in calls
                ]
                text = "".join(part.text for part in run if part.kind == "said")
                items.append(
                    {"role": "assistant", "content": text or None} | ({"tool_calls": functions} if calls else {})
                )
            else:
                items += [
                    {"role": "tool", "tool_call_id": part.id, "content": part.text}
                    if part.id
                    else {"role": "user", "content": part.text}
                    for part in run
                ]
        return items

    def head(self, body):
        return [Part("tool", canonical(tool), name=tool["function"]["name"]) for tool in body.get("tools", [])]

    def history(self, body):
        return self.parts(body["messages"])

    def cut_off(self, document):
        document["choices"][0]["finish_reason"] = "length"

    def parts(self, items):
        found = []
        for item in items:
            kind = {"assistant": "said", "tool": "result"}.get(item["role"], item["role"])
            if item.get("content"):
                found.append(Part(kind, text_of(item["content"]), item.get("tool_call_id", "")))
            for call in item.get("tool_calls") or ():
                arguments = canonical(json.loads(call["function"]["arguments"]))
                found.append(Part("call", arguments, call["id"], call["function"]["name"]))
        return found

    def parent(self, body):
        return None

    def document(self, key, parts, usage):
        read, written, uncached, output = usage
        details = {"prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written}}
        counts = details | {
            "prompt_tokens": read + written + uncached,
            "completion_tokens": output,
            "total_tokens": sum(usage),
        }
        finish = "tool_calls" if parts[-1].kind == "call" else "stop"
        choice = {"index": 0, "message": self.items(parts)[0], "finish_reason": finish}
        head = {"id": f"chatcmpl-{key}", "object": "chat.completion", "created": 1, "model": self.model}
        return head | {"choices": [choice], "usage": counts}

    def events(self, document):
        head, (choice,) = document | {"object": "chat.completion.chunk", "usage": None}, document["choices"]
        deltas = [{"role": "assistant"}, *({"content": half} for half in halves(choice["message"]["content"] or ""))]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
            deltas += [
                {"tool_calls": [{"index": index, "function": {"arguments": half}}]}
                for half in halves(call["function"]["arguments"])
            ]
        yield from (head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        yield head | {"choices": [], "usage": document["usage"]}
        yield "[DONE]"

    def assemble(self, events):
        *chunks, last, done = events
        assert done == "[DONE]"
        assert len({chunk["id"] for chunk in [*chunks, last]}) == 1
        assert [bool(chunk["choices"][0]["finish_reason"]) for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
        message = {"role": "assistant", "content": "", "tool_calls": []}
        for delta in (chunk["choices"][0]["delta"] for chunk in chunks):
            message["content"] += delta.get("content") or ""
            for call in delta.get("tool_calls", ()):
                if "id" in call:
                    assert call["index"] == len(message["tool_calls"])
                    message["tool_calls"].append(call)
                else:
                    message["tool_calls"][call["index"]]["function"]["arguments"] += call["function"]["arguments"]
        return last | {"choices": [{"message": message}]}

    def reply(self, document):
        return document["id"], self.parts([document["choices"][0]["message"]]), document["usage"]["prompt_tokens"]


class Gemini(Dialect):
    name, path, model = "gemini", "/v1beta/models/gemini-4-pro", "gemini-4-pro"

    def request(self, system, tools, parts, stream):
        declared = [{"functionDeclarations": [{"name": name, "parametersJsonSchema": schema()} for name in tools]}]
        body = {"systemInstruction": {"parts": [{"text": system}]}, "contents": self.items(parts)}
        method = ":streamGenerateContent?alt=sse" if stream else ":generateContent"
        return self.path + method, body | ({"tools": declared} if tools else {})

    def items(self, parts):
        items = []
        for theirs, run in by_role(parts):
            items.append({"role": "model" if theirs else "user", "parts": []})
            signature = {}
            for part in run:
                if part.kind == "thinking":
                    signature = {"thoughtSignature": part.text}
                elif part.kind == "said" and any(each.kind == "call" for each in run[run.index(part) :]):
                    items[-1]["parts"].append(self.part(part))  # The signature waits for the first call.
                else:
                    items[-1]["parts"].append(self.part(part) | signature)
                    signature = {}
        return items

    def part(self, part):
        if part.kind == "call":
            return {"functionCall": {"name": part.name, "args": json.loads(part.text)}}
        if part.kind == "result":
            return {
                "functionResponse": {"name": part.name, "response": {"error" if part.error else "output": part.text}}
            }
        return {"text": part.text}

    def head(self, body):
        body = body.get("request", body)
        declared = [each for tool in body.get("tools", []) for each in tool["functionDeclarations"]]
        system = text_of(body.get("systemInstruction", {}).get("parts"))
        return [*(Part("tool", canonical(each), name=each["name"]) for each in declared), Part("system", system)]

    def history(self, body):
        return self.parts(body.get("request", body)["contents"])

    def cut_off(self, document):
        document["candidates"][0]["finishReason"] = "MAX_TOKENS"

    def parts(self, items):
        found = []
        for item in items:
            for part in item["parts"]:
                if "thoughtSignature" in part:
                    found.append(Part("thinking", part["thoughtSignature"]))
                if call := part.get("functionCall"):
                    found.append(Part("call", canonical(call["args"]), name=call["name"]))
                elif result := part.get("functionResponse"):
                    ((key, text),) = result["response"].items()
                    found.append(Part("result", text, name=result["name"], error=key == "error"))
                elif part["text"]:
                    found.append(Part("said" if item["role"] == "model" else "user", part["text"]))
        return found

    def parent(self, body):
        return None

    def document(self, key, parts, usage):
        read, written, uncached, output = usage
        counts = {"promptTokenCount": read + written + uncached, "cachedContentTokenCount": read}
        candidate = {"content": self.items(parts)[0], "finishReason": "STOP"}
        return {
            "responseId": key,
            "candidates": [candidate],
            "usageMetadata": counts | {"candidatesTokenCount": output},
        }

    def events(self, document):
        for part in document["candidates"][0]["content"]["parts"]:
            yield document | {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        last = document["candidates"][0] | {"content": {"role": "model", "parts": [{"text": ""}]}}
        yield document | {"candidates": [last]}

    def assemble(self, events):
        candidates = [event["candidates"][0] for event in events]
        assert ["finishReason" in each for each in candidates] == [False] * (len(events) - 1) + [True]
        parts = [part for each in candidates for part in each["content"]["parts"]]
        return events[-1] | {"candidates": [{"content": {"role": "model", "parts": parts}}]}

    def reply(self, document):
        content = document["candidates"][0]["content"]
        return document["responseId"], self.parts([content]), document["usageMetadata"]["promptTokenCount"]


ANTHROPIC, RESPONSES, CHAT, GEMINI = DIALECTS = Anthropic(), Responses(), Chat(), Gemini()


def dialect_for(path):
    endings = {"/responses": RESPONSES, "/completions": CHAT, "enerateContent": GEMINI}
    return next((dialect for ending, dialect in endings.items() if ending in path), ANTHROPIC)


def encode_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def decode_events(stream):
    data = [line[6:] for line in stream.decode().split("\n") if line.startswith("data: ")]
    events = [each if each == "[DONE]" else json.loads(each) for each in data]
    return [event for event in events if event != {"type": "ping"}]
