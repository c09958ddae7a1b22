"""Telling PostgreSQL early that the table of runs is growing.

While it believes in few runs, it may check each new try's foreign key against all the runs of its
Dag. It keeps that plan until the table is analysed, which autovacuum does once a minute at best.
"""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct

from dexaflow.model.run import Run
from dexaflow.store.by_key import Write
from dexaflow.store.prepared import Prepared

_ONE_IN = 16
_ANALYSE_IF_SMALL_AND_DOUBLED = Prepared(
    sa.text(
        """
        DO $$ BEGIN
            IF (SELECT reltuples < 1000 AND pg_relation_size(oid) > 2 * 8192 * (relpages + 1)
                FROM pg_class WHERE oid = 'run'::regclass)
            THEN ANALYZE (SKIP_LOCKED) run;
            END IF;
        END $$
        """
    )
)


def upkeep_after(saved: Sequence[Struct], dialect: str) -> Write | None:
    """Of records of one kind. It is due now and then, by the random end of a run's id."""
    if dialect != "postgresql" or not isinstance(saved[0], Run):
        return None
    is_due = any(isinstance(run, Run) and run.id.int % _ONE_IN == 0 for run in saved)
    return Write(_ANALYSE_IF_SMALL_AND_DOUBLED, [{}]) if is_due else None
