"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from seatrial.errors import InvalidInput, SeatrialError, Unavailable
from seatrial.retry import with_retries

HEAD = "0002"


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._open, self._down = threading.local(), False
        try:
            self._migrate()
        except BaseException:
            self.engine.dispose()
            raise

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. Inside another on the same thread, it joins that one."""
        if connection := getattr(self._open, "connection", None):
            yield connection
            return
        with self._connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # a read that turns into a write cannot wait its turn
            self._open.connection = connection
            try:
                yield connection
                connection.commit()
            finally:
                self._open.connection = None

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        if connection := getattr(self._open, "connection", None):
            return list(connection.execute(query))
        with self._connect() as connection:
            return list(connection.execute(query))

    def tuples(self, query: sa.Executable) -> Sequence[Any]:
        """The driver's own rows, for results so large that wrapping each would take most of the time."""
        with self._connect() as connection, connection.execute(query) as result:
            return result.cursor.fetchall()

    def row(self, query: sa.Executable) -> Any:
        return next(iter(self.rows(query)), None)

    def run(self, statement: sa.Executable) -> int:
        """Returns how many rows changed."""
        with self.write() as connection:
            return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount

    def serialize(self, name: str) -> None:
        """Until this transaction ends, others that give the same name wait. SQLite has one writer anyway."""
        if not self.is_sqlite:
            self.rows(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))

    def insert_new(self, table: sa.Table, **values: Any) -> bool:
        """False, and no change, if the key is taken."""
        return self.run(self._insert(table).values(values).on_conflict_do_nothing()) == 1

    def put(self, table: sa.Table, **values: Any) -> None:
        self.run(
            self._insert(table)
            .values(values)
            .on_conflict_do_update(index_elements=list(table.primary_key), set_=values)
        )

    def add(self, table: sa.Table, key: Mapping[str, Any], **amounts: int) -> None:
        """Add to counters, starting the row if need be."""
        sums = {name: table.c[name] + amount for name, amount in amounts.items()}
        self.run(
            self._insert(table).values({**key, **amounts}).on_conflict_do_update(index_elements=list(key), set_=sums)
        )

    def _insert(self, table: sa.Table) -> Any:
        if self.is_sqlite:
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        def connect() -> sa.Connection:
            with _explained():
                return self.engine.connect()

        try:
            # Once it is known to be down, the steps that clean up must not each wait out the retries again.
            with _explained(), with_retries(connect, attempts=1 if self._down else 4) as connection:
                self._down = False
                yield connection
        except Unavailable:
            self._down = True
            raise

    def _migrate(self) -> None:
        with self._connect() as connection:
            if _revision(connection) == HEAD:
                return
        # Imported late: Alembic is slow to load, and nearly every start finds the schema current.
        from alembic import command, config, util

        with self.write() as connection:
            self.serialize("migrate")
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            try:
                command.upgrade(settings, HEAD)
            except util.CommandError:
                raise SeatrialError(
                    f"The registry has schema {_revision(connection)}, and this Seatrial knows {HEAD}. Upgrade it."
                ) from None


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _engine(url: str) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = sa.make_url("unknown://")
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 20}
    timeout = float(os.environ.get("SEATRIAL_NETWORK_TIMEOUT", 60))
    if parsed.get_backend_name() == "sqlite" and parsed.database:
        connect_args = {"timeout": 30, "isolation_level": None}
        engine = sa.create_engine(parsed, connect_args=connect_args, json_deserializer=_json_or_text, **options)
        sa.event.listen(engine, "connect", _set_up_sqlite)
        return engine
    if parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise InvalidInput("SEATRIAL_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH.")
    from seatrial.registry.postgres import bounded_connector

    creator = bounded_connector(parsed.set(drivername="postgresql").render_as_string(hide_password=False), timeout)
    return sa.create_engine("postgresql+psycopg://", creator=creator, pool_pre_ping=True, **options)


def _json_or_text(text: str) -> Any:
    """SQLite lets a JSON column hold anything. A damaged value must fail its own row, and not the whole query."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for waits_left in range(200, -1, -1):  # the change to WAL ignores the busy timeout
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            if not waits_left or "locked" not in str(error):
                raise
            time.sleep(0.05)


@contextmanager
def _explained() -> Iterator[None]:
    # PostgreSQL's own words name hosts and users, and submitters may read this.
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        origin = getattr(error, "orig", error)
        if isinstance(origin, sqlite3.Error):
            raise Unavailable(f"The registry cannot be used: {origin}. Check the disk under SEATRIAL_HOME.") from None
        cause = "it refused the password" if "authentication" in str(origin) else type(origin).__name__
        raise Unavailable(
            f"The registry's database does not answer ({cause}). Check it, and SEATRIAL_DATABASE_URL."
        ) from None
    except exc.DatabaseError as error:
        if type(error.orig) is not sqlite3.DatabaseError:
            raise
        raise SeatrialError(f"The registry is damaged: {error.orig}. Restore it from a backup.") from None
