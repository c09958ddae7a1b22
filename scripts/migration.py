"""Write the next migration, from how the records differ from the migrations so far.

    uv run python -m scripts.migration "Add owners to pools"

Read the result: a renamed column shows as a drop and an add, and a new enum member not at all.
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command

from dexaflow.store import schema


def plain_types(kind: str, item: Any, _context: Any) -> str | bool:
    """A migration must not change when our column types do."""
    if kind == "type" and isinstance(item, sa.TypeDecorator):
        return f"sa.{item.impl!r}"
    if kind == "type" and isinstance(item, sa.BigInteger):
        return "INTEGER"
    return False


def tidy(source: str) -> str:
    source = re.sub(r"(?m)^ *# ###.*\n", "", source)
    source = re.sub(r"(?<!INTEGER), autoincrement=False", "", source)
    # The comparison ran on SQLite, which spells true as 1.
    return re.sub(r"(postgresql_where=sa.text\('\w+) = 1", r"\1 = true", source)


def main(message: str) -> None:
    with sa.create_engine("sqlite://").begin() as connection:
        schema.upgrade(connection)
        config = schema.alembic_config(connection)
        config.attributes["options"] = {"render_item": plain_types}
        revision = f"{len(schema.REVISIONS) + 1:04}"
        script = command.revision(config, message, autogenerate=True, rev_id=revision)
    file = Path(script.path)
    file.write_text(tidy(file.read_text()))
    subprocess.run([sys.executable, "-m", "ruff", "format", script.path], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
