"""Where Postgres differs from dbt's generic SQL adapter."""

from dataclasses import dataclass

from dbt.adapters.base import BaseRelation, Column
from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.sql import SQLAdapter
from dbt_common.contracts.constraints import ConstraintType

from .connections import Connections


@dataclass(frozen=True, eq=False, repr=False)
class Relation(BaseRelation):
    def relation_max_name_length(self):
        return 63


class TextColumn(Column):
    @property
    def data_type(self):
        """dbt's own would give a string of no stated length a length of 256."""
        return self.dtype if self.is_string() and self.char_size is None else super().data_type


class PostgresAdapter(SQLAdapter):
    """dbt derives the name of this package from the name of the class."""

    ConnectionManager = Connections
    Relation = Relation
    Column = TextColumn

    CONSTRAINT_SUPPORT = dict.fromkeys(ConstraintType, ConstraintSupport.ENFORCED)

    @classmethod
    def date_function(cls):
        return "now()"

    def valid_incremental_strategies(self):
        return ["append", "delete+insert", "merge"]

    def _relations_cache_for_schemas(self, relation_configs, cache_schemas=None):
        """Tells the cache which views go with a table, since dbt drops one with CASCADE."""
        super()._relations_cache_for_schemas(relation_configs, cache_schemas)
        _, uses = self.execute(
            "select table_catalog, table_schema, table_name, view_catalog, view_schema, view_name"
            " from information_schema.view_table_usage where view_schema not in ('pg_catalog', 'information_schema')",
            fetch=True,
        )
        for use in map(tuple, uses):
            self.cache.add_link(self.Relation.create(*use[:3]), self.Relation.create(*use[3:]))
