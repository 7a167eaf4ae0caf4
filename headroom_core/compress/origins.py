"""Some results are the output of an earlier call, and are treated as that call's.

Claude Code saves a result that is too large to a file, which the agent then reads. And a command that runs for long
becomes a job, whose output arrives in the results of the calls that poll it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from headroom_core.compress.context import Seen
from headroom_core.compress.intent import Intent

_SAVED = re.compile(r"<persisted-output>\n.{0,100}? saved to: (.+)|Command .{0,200}? written to: (.+?\.output)")
_JOB = re.compile(r'(?:(?:cell|session)[ _]|with )ID"?[:= ] ?(\w+)', re.I)
_NOTICE_CHARS = 300
"""A job's id is announced this near to the start or the end of a result."""
_MAX_POLLS = 200
"""The number of results that are searched for the start of a job."""


def intent_behind(intent: Intent, history: Sequence[Seen]) -> Intent:
    """Returns the intent of the call that produced the output: an earlier one's, or else `intent`."""
    origin = origin_of(intent, history)
    if origin is None:
        return intent
    if intent.job:
        return origin.intent
    return replace(origin.intent, numbers=intent.numbers, excerpts=intent.excerpts)


def origin_of(intent: Intent, history: Sequence[Seen]) -> Seen | None:
    """Returns the result that announced the job which a call polls, or the file which it reads."""
    if intent.job:
        return _start_of_job(intent.job, history)
    if len(intent.files) != 1:
        return None
    for seen in reversed(history):
        notice = _SAVED.match(seen.text)
        if notice and intent.files[0] in notice.groups():
            return seen
    return None


def _start_of_job(job: str, history: Sequence[Seen]) -> Seen | None:
    for seen in reversed(history[-_MAX_POLLS:]):
        if seen.intent.job == job:
            continue
        if job in _JOB.findall(f"{seen.text[:_NOTICE_CHARS]}\n{seen.text[-_NOTICE_CHARS:]}"):
            if not seen.intent.job:
                return seen
            job = seen.intent.job  # In code mode a poll can itself become a job.
    return None
