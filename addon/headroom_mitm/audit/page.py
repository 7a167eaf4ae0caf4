"""An audit as one HTML page, with each edit beside its original. It fetches nothing and runs no script."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from headroom_core.usage.manifest import THINKING
from headroom_mitm.audit import overview, passages, words
from headroom_mitm.audit.events import AuditEvent, heading
from headroom_mitm.audit.sessions import StoredSession


def render(session: StoredSession, events: Iterable[AuditEvent]) -> str:
    environment = Environment(
        loader=PackageLoader("headroom_mitm", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    return environment.get_template("audit/page.html").render(
        headline=overview.headline(session),
        particulars=overview.particulars(session),
        events=events,
        heading=heading,
        passages=passages,
        second=overview.second,
        words=words,
        THINKING=THINKING,
    )
