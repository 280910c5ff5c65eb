"""Nights as an Atom feed and as a webhook's message."""

import html
from collections.abc import Sequence
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, tostring

from bisect_service.domain.documents import Json, to_json
from bisect_service.domain.watches import Night, Watch
from bisect_service.report.junit import xml_text


def name_of_watched(watched: Watch | Night) -> str:
    """What a watch and its nights are called: the repro's title, or else its folder, or else its id."""
    return watched.title or watched.folder or watched.repro


def night_title(night: Night) -> str:
    """A night's summary in one line."""
    changes = night.changes
    what = changes[0].text if changes else night.summary
    more = f" And {len(changes) - 1} more." if len(changes) > 1 else ""
    return f"{name_of_watched(night)}: {what}{more}"


def night_lines(night: Night) -> list[str]:
    """One line for each change that a night found."""
    return [
        " ".join(filter(None, (each.text, each.headline, each.pull_request_url))) for each in night.changes
    ]


def as_atom(nights: Sequence[Night], base_url: str) -> bytes:
    """The nights as an Atom feed."""

    def add(parent: Element, **texts: str) -> None:
        for name, text in texts.items():
            SubElement(parent, name).text = xml_text(text)

    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    newest = max((night.finished_at or 0 for night in nights), default=0)
    add(feed, id=f"{base_url}/nightly.atom", title="tfbisect: nightly changes", updated=_moment(newest))
    add(SubElement(feed, "author"), name="tfbisect")
    SubElement(feed, "link", rel="self", href=f"{base_url}/nightly.atom")
    for night in nights:
        entry = SubElement(feed, "entry")
        add(
            entry,
            id=f"urn:tfbisect:night:{night.id}",
            title=night_title(night),
            updated=_moment(night.finished_at or 0),
        )
        add(entry, content="\n".join(night_lines(night)) or night.summary or "")
        SubElement(entry, "link", href=f"{base_url}/jobs/{night.id}")
    document: bytes = tostring(feed, encoding="utf-8", xml_declaration=True)
    return document


def as_message(night: Night, base_url: str | None) -> Json:
    """Chat services show `text`, and must take no title or commit's subject for a link or a mention."""
    link = f"{base_url}/jobs/{night.id}" if base_url else None
    words = "\n".join([name_of_watched(night), *night_lines(night)])
    text = html.escape(words, quote=False).replace("@", "@\u2060").replace("](", "]\u2060(")
    return {"text": "\n".join(filter(None, [text, link])), "url": link, "night": to_json(night)}


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
