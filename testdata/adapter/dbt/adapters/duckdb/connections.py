"""The profile's fields, and one DuckDB session for each dbt connection."""

import atexit
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, List

import duckdb
from dbt.adapters.contracts.connection import AdapterResponse, ConnectionState, Credentials
from dbt.adapters.exceptions import FailedToConnectError
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError

IN_MEMORY = ":memory:"


@dataclass
class FileCredentials(Credentials):
    """A target in profiles.yml. A relative path starts at the working directory."""

    database: str = ""
    schema: str = "main"
    path: str = IN_MEMORY
    attach: List[Dict[str, Any]] = field(default_factory=list)
    settings: Dict[str, Any] = field(default_factory=dict)
    disable_transactions: bool = False

    def __post_init__(self):
        # DuckDB names a database after its file, and dbt may be told to build in one that is attached.
        if self.database not in [other.get("alias") for other in self.attach]:
            self.database = "memory" if self.path == IN_MEMORY else Path(self.path).stem

    @property
    def type(self):
        return "duckdb"

    @property
    def unique_field(self):
        return self.path

    def _connection_keys(self):
        return ("database", "schema", "path", "attach", "settings", "disable_transactions")

    def connect(self):
        database = duckdb.connect(self.path, config={"autoinstall_known_extensions": False})
        for other in self.attach:
            alias = f"as {other['alias']}" if other.get("alias") else ""
            database.execute(f"attach '{other['path']}' {alias} {'(read_only)' if other.get('read_only') else ''}")
        return database


class Session:
    """The handle that dbt holds.

    dbt asks for a cursor for every statement. A DuckDB cursor is a new session, which would
    see neither the open transaction nor its temporary tables, so the same one is given each time.
    """

    def __init__(self, session):
        self._session = session

    def cursor(self):
        return self._session

    def rollback(self):
        self._session.rollback()

    def close(self):
        self._session.close()


class Connections(SQLConnectionManager):
    """Opens the file on first use and holds it until dbt exits."""

    TYPE = "duckdb"

    _database = None
    _opening = threading.Lock()

    @classmethod
    def open(cls, connection):
        if connection.state != ConnectionState.OPEN:
            try:
                connection.handle = cls._new_session(connection.credentials)
            except duckdb.Error as error:
                connection.handle = None
                connection.state = ConnectionState.FAIL
                raise FailedToConnectError(str(error)) from error
            connection.state = ConnectionState.OPEN
        return connection

    @classmethod
    def _new_session(cls, target):
        with cls._opening:
            if cls._database is None:
                cls._database = target.connect()
                # Closing folds the write-ahead log into the file, so a copy of the file is complete.
                atexit.register(cls._database.close)
            session = cls._database.cursor()
        for name, value in target.settings.items():
            session.execute(f"set {name} = '{value}'")
        return Session(session)

    def execute(self, sql, auto_begin=False, fetch=False, limit=None):
        return super().execute(sql, auto_begin and not self.profile.credentials.disable_transactions, fetch, limit)

    @contextmanager
    def exception_handler(self, sql):
        try:
            yield
        except duckdb.Error as error:
            self.rollback_if_open()
            raise DbtDatabaseError(str(error)) from error

    def cancel(self, connection):
        connection.handle.cursor().interrupt()

    @classmethod
    def get_response(cls, cursor):
        return AdapterResponse(_message="OK")

    @classmethod
    def data_type_code_to_name(cls, type_code):
        return str(type_code)
