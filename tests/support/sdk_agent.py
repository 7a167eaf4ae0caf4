"""An agent as one writes it on Anthropic's SDK. Each line of input is a prompt, and each of output an answer."""

import subprocess
import sys

from anthropic import Anthropic

SHELL = {"name": "Bash", "input_schema": {"type": "object", "properties": {"command": {"type": "string"}}}}

client = Anthropic()
messages = []


def ask():
    with client.messages.stream(model="claude-opus-5-6", max_tokens=1000, tools=[SHELL], messages=messages) as stream:
        return stream.get_final_message()


for prompt in sys.stdin:
    content = prompt
    while content:
        messages.append({"role": "user", "content": content})
        try:
            reply = ask()
        except Exception:  # The SDK tries again by itself only until a stream has begun.
            reply = ask()
        messages.append({"role": "assistant", "content": reply.content})
        content = [
            {"type": "tool_result", "tool_use_id": block.id, "content": subprocess.getoutput(block.input["command"])}
            for block in reply.content
            if block.type == "tool_use"
        ]
    print(reply.content[-1].text, flush=True)
