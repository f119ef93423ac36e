"""Where DuckDB differs from dbt's generic SQL adapter."""

from dataclasses import dataclass

from dbt.adapters.base import BaseRelation, Column, available
from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.sql import SQLAdapter
from dbt_common.contracts.constraints import ConstraintType

from .connections import Connections


@dataclass(frozen=True, eq=False, repr=False)
class Relation(BaseRelation):
    # Otherwise `--empty` names its subqueries, and a model's own alias becomes a second name.
    require_alias: bool = False


class UnsizedColumn(Column):
    @classmethod
    def string_type(cls, size):
        return "VARCHAR"


class DuckDBAdapter(SQLAdapter):
    """dbt derives the name of this package from the name of the class."""

    ConnectionManager = Connections
    Relation = Relation
    Column = UnsizedColumn

    CONSTRAINT_SUPPORT = dict.fromkeys(ConstraintType, ConstraintSupport.ENFORCED)

    @classmethod
    def date_function(cls):
        return "now()"

    def valid_incremental_strategies(self):
        return ["append", "delete+insert", "merge"]

    @available
    def disable_transactions(self):
        return self.config.credentials.disable_transactions

    def commit_if_has_connection(self):
        """This is `adapter.commit()`. As in dbt-duckdb, it is no error that no transaction is open."""
        connection = self.connections.get_if_exists()
        if connection and connection.transaction_open:
            self.connections.commit()
