"""The profile's fields, and one psycopg2 session for each dbt connection."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Optional

import psycopg2
from dbt.adapters.contracts.connection import AdapterResponse, ConnectionState, Credentials
from dbt.adapters.exceptions import FailedToConnectError
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError


@dataclass
class Login(Credentials):
    """A target in profiles.yml."""

    host: str
    port: int
    user: str
    password: str
    role: Optional[str] = None
    search_path: Optional[str] = None
    sslmode: Optional[str] = None

    _ALIASES = {"dbname": "database", "pass": "password"}

    @property
    def type(self):
        return "postgres"

    @property
    def unique_field(self):
        return self.host

    def _connection_keys(self):
        return ("host", "port", "user", "database", "schema", "role", "search_path", "sslmode")

    def connect(self):
        """Autocommit stays off, as in dbt-postgres: a statement lasts only if a COMMIT follows it."""
        path = self.search_path and "-c search_path=" + self.search_path.replace(" ", "\\ ")
        session = psycopg2.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self.password,
            dbname=self.database,
            sslmode=self.sslmode,
            options=path,
            application_name="dbt",
        )
        if self.role:
            session.cursor().execute("set role " + self.role)
        return session


class Connections(SQLConnectionManager):
    TYPE = "postgres"

    @classmethod
    def open(cls, connection):
        if connection.state != ConnectionState.OPEN:
            try:
                connection.handle = connection.credentials.connect()
            except psycopg2.Error as error:
                connection.handle = None
                connection.state = ConnectionState.FAIL
                raise FailedToConnectError(str(error)) from error
            connection.state = ConnectionState.OPEN
        return connection

    @contextmanager
    def exception_handler(self, sql):
        try:
            yield
        except psycopg2.Error as error:
            with suppress(psycopg2.Error):
                self.rollback_if_open()
            raise DbtDatabaseError(str(error).strip()) from error

    def cancel(self, connection):
        connection.handle.cancel()

    @classmethod
    def get_response(cls, cursor):
        status = cursor.statusmessage or ""
        return AdapterResponse(_message=status, code=status.rstrip("0123456789 "), rows_affected=cursor.rowcount)

    @classmethod
    def data_type_code_to_name(cls, type_code):
        """psycopg2's name for a family of types, such as DECIMAL or STRING. dbt-postgres knows no more."""
        known = psycopg2.extensions.string_types.get(type_code)
        return known.name if known else f"unknown type_code {type_code}"
