"""What is stored of a trial: its terms, each session's group, and counts. None of it is text from traffic."""

import msgspec


class Trial(msgspec.Struct, frozen=True, omit_defaults=True):
    """A hold-out: a share of new sessions, drawn at random, goes through untouched."""

    id: str
    share: float
    started: float
    ended: float = 0.0
    """0 while it runs."""


class Member(msgspec.Struct, frozen=True, array_like=True):
    """A session's place in a trial. Its subagents, forks and resumptions have the same."""

    trial: str
    session: str
    """A random name, as a client's own ids may repeat, change or be missing."""
    held_out: bool


class Conduct(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the agent and the user did in one step of a conversation."""

    step: str = ""
    """Requests that repeat a step, after an error or an interruption, have the same."""
    prompts: int = 0
    calls: int = 0
    edits: int = 0
    failed_edits: int = 0
    repeated_calls: int = 0
    tool_errors: int = 0
    interruptions: int = 0
