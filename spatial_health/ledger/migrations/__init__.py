"""Brings a ledger of any earlier format up to this release's."""

from functools import cache

from spatial_health.common import statements
from spatial_health.ledger.migrations import format_2, format_3, format_4, format_5
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import CouldNotCheck

# Python steps that run after a format's SQL migration.
_REWRITES = {2: format_2.upgrade, 3: format_3.upgrade, 4: format_4.upgrade, 5: format_5.upgrade}


@cache
def scripts() -> list[str]:
    """The script of each format version, from 1 up."""
    files = sorted((statements.SQL_FOLDER / "ledger/migrations").glob("*.sql"))
    return [file.read_text(encoding="utf-8") for file in files]


def version_of(sql: Transaction) -> int:
    exists = sql.one(f"{sql.dialect}_exists").has_ledger
    version: int = sql.one("format_version").version if exists else 0
    if version > (known := len(scripts())):
        raise CouldNotCheck(
            f"the ledger has format {version}, newer than this release's {known}: upgrade spatial-health"
        )
    return version


def migrate(sql: Transaction) -> None:
    if (version := version_of(sql)) == 0:
        # The role may own the schema but lack the privilege to create one.
        if not sql.one(f"{sql.dialect}_exists").has_schema:
            sql("postgres_create_schema")
        sql("format_create")
    for number, script in enumerate(scripts()[version:], version + 1):
        sql.script(script)
        if rewrite := _REWRITES.get(number):
            rewrite(sql)
        sql("format_add", version=number)
