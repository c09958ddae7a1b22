from sqlalchemy import Index

from dexaflow.model.access import AuditEntry, Favorite, Token, User
from dexaflow.store.tables.base import belongs_to, table_of
from dexaflow.store.tables.dags import dag

user = table_of(User, "account", key=["username"])

token = table_of(Token, "token", belongs_to(user, "username"), Index(None, "username"), key=["id"])

favorite = table_of(
    Favorite,
    "favorite",
    belongs_to(dag, "dag_id"),
    belongs_to(user, "username"),
    key=["dag_id", "username"],
)

audit_entry = table_of(
    AuditEntry, "audit_entry", Index(None, "at"), Index(None, "dag_id", "run_id"), key=["id"]
)
