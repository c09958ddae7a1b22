"""The web editor at /ide, which only Lite has.

`files` decides what it may reach, `routes` serves that, and `static/` is the page.
"""

from dexaflow.web.editor.routes import EDITOR_LINK, editor_routes

__all__ = ["EDITOR_LINK", "editor_routes"]
