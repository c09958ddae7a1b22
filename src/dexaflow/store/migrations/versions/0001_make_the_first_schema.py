"""Make the first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "account",
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column(
            "role",
            sa.Enum(
                "viewer",
                "operator",
                "deployer",
                "admin",
                name="role",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("username", name=op.f("account_pk")),
    )
    op.create_table(
        "agent",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("hostname", sa.Text(), nullable=False),
        sa.Column("last_seq", INTEGER, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("agent_pk")),
    )
    op.create_table(
        "asset",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uri", sa.Text(), nullable=False),
        sa.Column("group", sa.Text(), nullable=False),
        sa.Column("extra", sa.Text(), nullable=False),
        sa.Column("watchers", sa.Text(), nullable=False),
        sa.Column("is_active", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("asset_pk")),
        sa.UniqueConstraint("name", "uri", name=op.f("asset_name_uri_uq")),
    )
    with op.batch_alter_table("asset", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("asset_uri_ix"), ["uri"], unique=False)

    op.create_table(
        "asset_alias",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("group", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("asset_alias_pk")),
        sa.UniqueConstraint("name", name=op.f("asset_alias_name_uq")),
    )
    op.create_table(
        "audit_entry",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=True),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("try_id", sa.Uuid(), nullable=True),
        sa.Column("extra", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_entry_pk")),
    )
    with op.batch_alter_table("audit_entry", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("audit_entry_at_ix"), ["at"], unique=False)
        batch_op.create_index(
            batch_op.f("audit_entry_dag_id_run_id_ix"), ["dag_id", "run_id"], unique=False
        )

    op.create_table(
        "connection",
        sa.Column("conn_id", sa.Text(), nullable=False),
        sa.Column("conn_type", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("host", sa.Text(), nullable=True),
        sa.Column("schema", sa.Text(), nullable=True),
        sa.Column("login", sa.Text(), nullable=True),
        sa.Column("password", sa.Text(), nullable=True),
        sa.Column("port", INTEGER, autoincrement=False, nullable=True),
        sa.Column("extra", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("conn_id", name=op.f("connection_pk")),
    )
    op.create_table(
        "dag",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("version_id", sa.Uuid(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column(
            "scheduling_state",
            sa.Enum(
                "active",
                "draining",
                "paused",
                name="scheduling_state",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("is_stale", sa.Boolean(), nullable=False),
        sa.Column("last_parsed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_parse_duration", sa.Double(), nullable=False),
        sa.Column("display_name", sa.Text(), nullable=False),
        sa.Column("owners", sa.Text(), nullable=False),
        sa.Column("timetable_type", sa.Text(), nullable=False),
        sa.Column("next_logical_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("next_interval_start", sa.DateTime(timezone=True), nullable=True),
        sa.Column("next_interval_end", sa.DateTime(timezone=True), nullable=True),
        sa.Column("next_run_after", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_scheduled", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("dag_id", name=op.f("dag_pk")),
    )
    op.create_table(
        "deployment",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("number", INTEGER, autoincrement=False, nullable=False),
        sa.Column("bundle", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column(
            "action",
            sa.Enum(
                "deploy",
                "rollback",
                "promote",
                name="action",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("commit", sa.Text(), nullable=True),
        sa.Column("deployed_by", sa.Text(), nullable=False),
        sa.Column("deployed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("previous", INTEGER, autoincrement=False, nullable=True),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("project", "number", name=op.f("deployment_pk")),
    )
    with op.batch_alter_table("deployment", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("deployment_project_ix"),
            ["project"],
            unique=True,
            sqlite_where=sa.text("is_current"),
            postgresql_where=sa.text("is_current"),
        )

    op.create_table(
        "execution",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("agent_id", sa.Uuid(), nullable=False),
        sa.Column(
            "kind",
            sa.Enum(
                "task",
                "trigger",
                "callback",
                name="kind",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("subject_id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("iteration", INTEGER, autoincrement=False, nullable=False),
        sa.Column("map_index", INTEGER, autoincrement=False, nullable=False),
        sa.Column("stop_reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("execution_pk")),
    )
    op.create_table(
        "import_failure",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("line", INTEGER, autoincrement=False, nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("project", "file", name=op.f("import_failure_pk")),
    )
    op.create_table(
        "lease",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("generation", INTEGER, autoincrement=False, nullable=False),
        sa.Column("holder", sa.Uuid(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("is_draining", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("lease_pk")),
        sa.UniqueConstraint("generation", name=op.f("lease_generation_uq")),
    )
    op.create_table(
        "pool",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", INTEGER, autoincrement=False, nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("include_deferred", sa.Boolean(), nullable=False),
        sa.CheckConstraint("slots >= -1", name=op.f("pool_slots_ck")),
        sa.PrimaryKeyConstraint("name", name=op.f("pool_pk")),
    )
    op.create_table(
        "replica",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("port", INTEGER, autoincrement=False, nullable=False),
        sa.Column("agent_port", INTEGER, autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("replica_pk")),
    )
    op.create_table(
        "secret_grant",
        sa.Column("codebase", sa.Text(), nullable=False),
        sa.Column("connections", sa.Text(), nullable=True),
        sa.Column("variables", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("codebase", name=op.f("secret_grant_pk")),
    )
    op.create_table(
        "variable",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("description", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("variable_pk")),
    )
    op.create_table(
        "asset_alias_member",
        sa.Column("alias_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("asset_id", INTEGER, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["alias_id"],
            ["asset_alias.id"],
            name=op.f("asset_alias_member_alias_id_fk"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["asset_id"],
            ["asset.id"],
            name=op.f("asset_alias_member_asset_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("alias_id", "asset_id", name=op.f("asset_alias_member_pk")),
    )
    op.create_table(
        "asset_event",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("asset_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("extra", sa.Text(), nullable=False),
        sa.Column("partition_key", sa.Text(), nullable=True),
        sa.Column("partition_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("source_aliases", sa.Text(), nullable=False),
        sa.Column("source_dag_id", sa.Text(), nullable=True),
        sa.Column("source_run_id", sa.Text(), nullable=True),
        sa.Column("source_task_id", sa.Text(), nullable=True),
        sa.Column("source_map_index", INTEGER, autoincrement=False, nullable=False),
        sa.Column("source_try_id", sa.Uuid(), nullable=True),
        sa.ForeignKeyConstraint(
            ["asset_id"], ["asset.id"], name=op.f("asset_event_asset_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("asset_event_pk")),
    )
    with op.batch_alter_table("asset_event", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("asset_event_asset_id_id_ix"), ["asset_id", "id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("asset_event_source_dag_id_source_run_id_ix"),
            ["source_dag_id", "source_run_id"],
            unique=False,
        )

    op.create_table(
        "asset_state_entry",
        sa.Column("asset_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["asset_id"],
            ["asset.id"],
            name=op.f("asset_state_entry_asset_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("asset_id", "key", name=op.f("asset_state_entry_pk")),
    )
    op.create_table(
        "asset_use",
        sa.Column("asset_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column(
            "role",
            sa.Enum(
                "schedule",
                "inlet",
                "outlet",
                name="role",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["asset_id"], ["asset.id"], name=op.f("asset_use_asset_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("asset_use_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("asset_id", "dag_id", "role", "task_id", name=op.f("asset_use_pk")),
    )
    with op.batch_alter_table("asset_use", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("asset_use_dag_id_ix"), ["dag_id"], unique=False)

    op.create_table(
        "backfill",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("from_date", sa.DateTime(timezone=True), nullable=False),
        sa.Column("to_date", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "reprocess",
            sa.Enum(
                "none",
                "failed",
                "completed",
                name="reprocess",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("max_active_runs", INTEGER, autoincrement=False, nullable=False),
        sa.Column("conf", sa.Text(), nullable=True),
        sa.Column("run_on_latest_version", sa.Boolean(), nullable=False),
        sa.Column("user", sa.Text(), nullable=True),
        sa.Column("first_logical_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("is_paused", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("completed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("max_active_runs >= 1", name=op.f("backfill_max_active_runs_ck")),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("backfill_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("backfill_pk")),
    )
    with op.batch_alter_table("backfill", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("backfill_dag_id_ix"), ["dag_id"], unique=False)

    op.create_table(
        "dag_tag",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("dag_tag_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dag_id", "name", name=op.f("dag_tag_pk")),
    )
    with op.batch_alter_table("dag_tag", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("dag_tag_name_ix"), ["name"], unique=False)

    op.create_table(
        "dag_warning",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("dag_warning_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dag_id", "kind", name=op.f("dag_warning_pk")),
    )
    op.create_table(
        "favorite",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("favorite_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["username"],
            ["account.username"],
            name=op.f("favorite_username_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dag_id", "username", name=op.f("favorite_pk")),
    )
    op.create_table(
        "owed_alert",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("attempts", INTEGER, autoincrement=False, nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("owed_alert_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("owed_alert_pk")),
    )
    op.create_table(
        "refusal",
        sa.Column("agent_id", sa.Uuid(), nullable=False),
        sa.Column("seq", INTEGER, autoincrement=False, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_id"], ["agent.id"], name=op.f("refusal_agent_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_id", "seq", name=op.f("refusal_pk")),
    )
    op.create_table(
        "token",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["username"], ["account.username"], name=op.f("token_username_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("token_pk")),
    )
    with op.batch_alter_table("token", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("token_username_ix"), ["username"], unique=False)

    op.create_table(
        "version",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("number", INTEGER, autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("version_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("version_pk")),
        sa.UniqueConstraint("dag_id", "number", name=op.f("version_dag_id_number_uq")),
    )
    op.create_table(
        "asset_alias_event",
        sa.Column("alias_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("event_id", INTEGER, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["alias_id"],
            ["asset_alias.id"],
            name=op.f("asset_alias_event_alias_id_fk"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["event_id"],
            ["asset_event.id"],
            name=op.f("asset_alias_event_event_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("alias_id", "event_id", name=op.f("asset_alias_event_pk")),
    )
    with op.batch_alter_table("asset_alias_event", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("asset_alias_event_event_id_ix"), ["event_id"], unique=False
        )

    op.create_table(
        "backfill_item",
        sa.Column("backfill_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("ordinal", INTEGER, autoincrement=False, nullable=False),
        sa.Column("info", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column(
            "skip_reason",
            sa.Enum(
                "in flight",
                "already exists",
                "cancelled",
                name="skip_reason",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=True,
        ),
        sa.ForeignKeyConstraint(
            ["backfill_id"],
            ["backfill.id"],
            name=op.f("backfill_item_backfill_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("backfill_id", "ordinal", name=op.f("backfill_item_pk")),
    )
    op.create_table(
        "queued_event",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("event_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("asset_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("queued_event_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["event_id"],
            ["asset_event.id"],
            name=op.f("queued_event_event_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dag_id", "event_id", name=op.f("queued_event_pk")),
    )
    with op.batch_alter_table("queued_event", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("queued_event_event_id_ix"), ["event_id"], unique=False)

    op.create_table(
        "run",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("version_id", sa.Uuid(), nullable=False),
        sa.Column(
            "state",
            sa.Enum(
                "queued",
                "running",
                "success",
                "failed",
                name="state",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column(
            "run_type",
            sa.Enum(
                "manual",
                "scheduled",
                "backfill",
                "operator_triggered",
                "asset_triggered",
                "asset_materialization",
                name="run_type",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column(
            "triggered_by",
            sa.Enum(
                "cli",
                "operator",
                "rest_api",
                "ui",
                "test",
                "timetable",
                "asset",
                "backfill",
                name="triggered_by",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("triggering_user_name", sa.Text(), nullable=True),
        sa.Column("conf", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("clear_number", INTEGER, autoincrement=False, nullable=False),
        sa.Column("backfill_id", INTEGER, autoincrement=False, nullable=True),
        sa.Column("logical_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("data_interval_start", sa.DateTime(timezone=True), nullable=True),
        sa.Column("data_interval_end", sa.DateTime(timezone=True), nullable=True),
        sa.Column("partition_key", sa.Text(), nullable=True),
        sa.Column("partition_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("run_after", sa.DateTime(timezone=True), nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("start_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("end_date", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("run_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"],
            ["version.id"],
            name=op.f("run_version_id_fk"),
            initially="DEFERRED",
            deferrable=True,
        ),
        sa.PrimaryKeyConstraint("dag_id", "run_id", name=op.f("run_pk")),
        sa.UniqueConstraint("dag_id", "logical_date", name=op.f("run_dag_id_logical_date_uq")),
        sa.UniqueConstraint("id", name=op.f("run_id_uq")),
    )
    with op.batch_alter_table("run", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("run_dag_id_id_ix"), ["dag_id", "id"], unique=False)
        batch_op.create_index(
            batch_op.f("run_dag_id_partition_date_ix"), ["dag_id", "partition_date"], unique=False
        )
        batch_op.create_index(
            batch_op.f("run_dag_id_run_after_ix"), ["dag_id", "run_after"], unique=False
        )
        batch_op.create_index(batch_op.f("run_run_after_ix"), ["run_after"], unique=False)
        batch_op.create_index(
            batch_op.f("run_state_dag_id_run_after_ix"),
            ["state", "dag_id", "run_after"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("run_state_run_after_ix"), ["state", "run_after"], unique=False
        )
        batch_op.create_index(batch_op.f("run_version_id_ix"), ["version_id"], unique=False)

    op.create_table(
        "callback",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column(
            "kind",
            sa.Enum(
                "success",
                "failure",
                "retry",
                "skipped",
                "deadline",
                "running",
                name="kind",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("try_id", sa.Uuid(), nullable=True),
        sa.Column("try_number", INTEGER, autoincrement=False, nullable=False),
        sa.Column("task", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column(
            "state",
            sa.Enum(
                "queued",
                "running",
                "success",
                "failed",
                name="state",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("callback_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("callback_pk")),
    )
    with op.batch_alter_table("callback", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("callback_dag_id_run_id_ix"), ["dag_id", "run_id"], unique=False
        )
        batch_op.create_index(batch_op.f("callback_state_ix"), ["state"], unique=False)

    op.create_table(
        "consumed_event",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("event_id", INTEGER, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("consumed_event_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["event_id"],
            ["asset_event.id"],
            name=op.f("consumed_event_event_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dag_id", "run_id", "event_id", name=op.f("consumed_event_pk")),
    )
    with op.batch_alter_table("consumed_event", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("consumed_event_event_id_dag_id_ix"), ["event_id", "dag_id"], unique=False
        )

    op.create_table(
        "deadline",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("alert", INTEGER, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("missed", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("deadline_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("deadline_pk")),
    )
    with op.batch_alter_table("deadline", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("deadline_dag_id_run_id_ix"), ["dag_id", "run_id"], unique=False
        )
        batch_op.create_index(batch_op.f("deadline_missed_ix"), ["missed"], unique=False)

    op.create_table(
        "partition_run",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("partition_key", sa.Text(), nullable=False),
        sa.Column("partition_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("mappers_digest", sa.Text(), nullable=False),
        sa.Column("requirements", sa.Text(), nullable=False),
        sa.Column("arrivals", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("partition_run_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("partition_run_dag_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("partition_run_pk")),
    )
    with op.batch_alter_table("partition_run", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("partition_run_dag_id_run_id_ix"), ["dag_id", "run_id"], unique=False
        )

    op.create_table(
        "region",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("node_id", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Uuid(), nullable=True),
        sa.Column("parent_index", INTEGER, autoincrement=False, nullable=True),
        sa.Column("forked_from_id", sa.Uuid(), nullable=True),
        sa.Column("resumes_from_index", INTEGER, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("region_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("region_pk")),
    )
    with op.batch_alter_table("region", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("region_dag_id_run_id_ix"), ["dag_id", "run_id"], unique=False
        )

    op.create_table(
        "task_instance",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("iteration", INTEGER, autoincrement=False, nullable=False),
        sa.Column("map_index", INTEGER, autoincrement=False, nullable=False),
        sa.Column("region_id", sa.Uuid(), nullable=True),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("version_id", sa.Uuid(), nullable=False),
        sa.Column(
            "state",
            sa.Enum(
                "none",
                "scheduled",
                "queued",
                "running",
                "restarting",
                "up_for_retry",
                "up_for_reschedule",
                "deferred",
                "awaiting_input",
                "success",
                "failed",
                "skipped",
                "upstream_failed",
                "removed",
                name="state",
                native_enum=False,
                create_constraint=True,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("state_reason", sa.Text(), nullable=True),
        sa.Column("try_number", INTEGER, autoincrement=False, nullable=False),
        sa.Column("max_tries", INTEGER, autoincrement=False, nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("redispatches", INTEGER, autoincrement=False, nullable=False),
        sa.Column("reschedule_count", INTEGER, autoincrement=False, nullable=False),
        sa.Column("first_poke_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("resumption", sa.Text(), nullable=True),
        sa.Column("map_length", INTEGER, autoincrement=False, nullable=True),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("scheduled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("start_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("end_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("hostname", sa.Text(), nullable=True),
        sa.Column("unixname", sa.Text(), nullable=True),
        sa.Column("pid", INTEGER, autoincrement=False, nullable=True),
        sa.Column("display_name", sa.Text(), nullable=False),
        sa.Column("operator_class", sa.Text(), nullable=False),
        sa.Column("operator_name", sa.Text(), nullable=False),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("pool_slots", INTEGER, autoincrement=False, nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("priority_weight", INTEGER, autoincrement=False, nullable=False),
        sa.Column("rendered_map_index", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "iteration >= 0 AND map_index >= -1 AND try_number >= 0",
            name=op.f("task_instance_place_ck"),
        ),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("task_instance_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("task_instance_pk")),
    )
    with op.batch_alter_table("task_instance", schema=None) as batch_op:
        batch_op.create_index(
            "task_instance_current_uq",
            ["dag_id", "run_id", "task_id", "iteration", "map_index"],
            unique=True,
            sqlite_where=sa.text("is_current = 1"),
            postgresql_where=sa.text("is_current = true"),
        )
        batch_op.create_index(
            batch_op.f("task_instance_dag_id_run_id_ix"), ["dag_id", "run_id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("task_instance_state_id_ix"),
            ["state", "id"],
            unique=False,
            sqlite_where=sa.text("task_instance.state <> 'success'"),
            postgresql_where=sa.text("task_instance.state <> 'success'"),
        )

    op.create_table(
        "task_state_entry",
        sa.Column("dag_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("iteration", INTEGER, autoincrement=False, nullable=False),
        sa.Column("map_index", INTEGER, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["dag_id", "run_id"],
            ["run.dag_id", "run.run_id"],
            name=op.f("task_state_entry_dag_id_run_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "dag_id",
            "run_id",
            "task_id",
            "iteration",
            "map_index",
            "key",
            name=op.f("task_state_entry_pk"),
        ),
    )
    op.create_table(
        "input_request",
        sa.Column("try_id", sa.Uuid(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("defaults", sa.Text(), nullable=True),
        sa.Column("multiple", sa.Boolean(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("assigned_users", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("responded_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("responded_by", sa.Text(), nullable=True),
        sa.Column("chosen_options", sa.Text(), nullable=True),
        sa.Column("params_input", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["try_id"],
            ["task_instance.id"],
            name=op.f("input_request_try_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("try_id", name=op.f("input_request_pk")),
    )
    op.create_table(
        "rendered_fields",
        sa.Column("try_id", sa.Uuid(), nullable=False),
        sa.Column("fields", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["try_id"],
            ["task_instance.id"],
            name=op.f("rendered_fields_try_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("try_id", name=op.f("rendered_fields_pk")),
    )
    op.create_table(
        "trigger",
        sa.Column("try_id", sa.Uuid(), nullable=False),
        sa.Column("classpath", sa.Text(), nullable=False),
        sa.Column("kwargs", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["try_id"], ["task_instance.id"], name=op.f("trigger_try_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("try_id", name=op.f("trigger_pk")),
    )
    op.create_table(
        "xcom",
        sa.Column("try_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("is_dag_result", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["try_id"], ["task_instance.id"], name=op.f("xcom_try_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("try_id", "key", name=op.f("xcom_pk")),
    )
