"""Other ways to get a whole table out of a database. None indexes it or writes it anywhere."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import connectorx
from adbc_driver_postgresql import dbapi as adbc
from chdb.session import Session

Reader = Callable[[], int]
"""Reads the table into memory, and returns its number of rows."""


def readers(url: str, table: str) -> dict[str, Reader]:
    query, parts = f"SELECT * FROM {table}", urlsplit(url)
    is_postgres = parts.scheme.startswith("postgres")

    def by_connectorx(**options: str | int) -> int:
        return len(connectorx.read_sql(url, query, return_type="arrow", **options))

    def by_adbc() -> int:
        with adbc.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(query)
            return len(cursor.fetch_arrow_table())

    def by_clickhouse() -> int:
        place = [f"{parts.hostname}:{parts.port}", parts.path.lstrip("/"), table]
        arguments = ", ".join(f"'{each}'" for each in [*place, parts.username, parts.password])
        source = f"{'postgresql' if is_postgres else 'mysql'}({arguments})"
        start: Any = Session
        with start() as session:
            session.query(f"CREATE TEMPORARY TABLE copy ENGINE = Memory AS SELECT * FROM {source}")
            return int(str(session.query("SELECT count() FROM copy")))

    return {
        "ConnectorX": by_connectorx,
        "ConnectorX, 2 partitions": lambda: by_connectorx(partition_on="id", partition_num=2),
        "ClickHouse": by_clickhouse,
        **({"ADBC": by_adbc} if is_postgres else {}),
    }
