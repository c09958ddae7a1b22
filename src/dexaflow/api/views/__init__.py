"""Records in the shapes of Airflow's responses.

To its UI a missing key, null and an empty list are three different things, so each view spells
out what goes on the wire. Those that take a list read what they lack with one query for all.
"""

from collections.abc import Sequence
from typing import Any

from dexaflow.store.browse.listing import Page

Json = dict[str, Any]


def collection(name: str, items: Sequence[Any], page: Page[Any] | None = None) -> Json:
    return {name: items, "total_entries": page.total if page else len(items)}


def cursor_collection(name: str, items: Sequence[Any], page: Page[Any] | None = None) -> Json:
    """For the lists that can be paged by cursor."""
    return collection(name, items, page) | {
        "total_entries_limit": page and page.total_limit,
        "next_cursor": page and page.next_cursor,
        "previous_cursor": page and page.previous_cursor,
    }
