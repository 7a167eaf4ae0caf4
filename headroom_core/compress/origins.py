"""Some results are the output of an earlier call, and are treated as that call's.

Claude Code saves a result that is too large to a file, which the agent then reads. And a command that runs for long
becomes a job, whose output arrives in the results of the calls that poll it.
"""

import re
from dataclasses import replace

from headroom_core.compress.context import Context
from headroom_core.compress.intent import Intent

_SAVED = re.compile(r"<persisted-output>\n.{0,100}? saved to: (.+)")
_JOB = re.compile(r'(?:(?:cell|session)[ _]|with )ID"?[:= ] ?(\w+)', re.I)
_NOTICE_CHARS = 300
"""A job's id is announced this near to the start or the end of a result."""
_MAX_POLLS = 200
"""The number of results that are searched for the start of a job."""


def intent_behind(intent: Intent, context: Context) -> Intent:
    """Returns the intent of the call that produced the output: an earlier one's, or else `intent`."""
    if intent.job:
        return _starter_of_job(intent, context)
    if len(intent.files) == 1:
        return _saver_of_file(intent, context)
    return intent


def _starter_of_job(poll: Intent, context: Context) -> Intent:
    job = poll.job
    for seen in reversed(context.history[-_MAX_POLLS:]):
        if seen.intent.job == job:
            continue
        if job in _JOB.findall(f"{seen.text[:_NOTICE_CHARS]}\n{seen.text[-_NOTICE_CHARS:]}"):
            if not seen.intent.job:
                return seen.intent
            job = seen.intent.job  # In code mode a poll can itself become a job.
    return poll


def _saver_of_file(read: Intent, context: Context) -> Intent:
    for seen in reversed(context.history):
        notice = _SAVED.match(seen.text)
        if notice and notice[1] == read.files[0]:
            return replace(seen.intent, numbers=read.numbers, excerpts=read.excerpts)
    return read
