"""The manual's pages, parsed."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
NAMES = ["README.md", "examples/README.md"]
NAMES += sorted(f"docs/{file.name}" for file in ROOT.glob("docs/*.md"))

_MARKDOWN = MarkdownIt("commonmark").enable("table")


@dataclass
class Block:
    language: str
    text: str
    place: str
    is_run: bool
    follows_commands: bool

    @property
    def commands(self):
        return self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []

    @property
    def file(self):
        """The path that its first line names."""
        named = re.match(r"# (\S+\.\w+)\n", self.text)
        return named and named[1]


class Page:
    def __init__(self, name):
        self.path = ROOT / name
        self._name = name
        self._tokens = _MARKDOWN.parse(self.path.read_text())
        self._inline = [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [
            Block(
                language=token.info,
                text=token.content,
                place=f"{self._name}:{token.map[0] + 1}",
                is_run=not before.content.startswith("<!-- not run: "),
                follows_commands=before.type == "fence" and before.info == "sh",
            )
            for before, token in zip(self._tokens, self._tokens[1:], strict=False)
            if token.type == "fence"
        ]

    @property
    def code_spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        targets = (token.attrGet("href") or token.attrGet("src") for token in self._inline)
        return [target for target in targets if target]

    @property
    def anchors(self):
        """As GitHub makes them."""
        titles = (
            "".join(child.content for child in token.children)
            for before, token in zip(self._tokens, self._tokens[1:], strict=False)
            if before.type == "heading_open"
        )
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
