"""A minimal dbt adapter of type `postgres`, for tests on machines without dbt-postgres."""

from pathlib import Path

from dbt.adapters.base import AdapterPlugin

from .adapter import PostgresAdapter
from .connections import Login

Plugin = AdapterPlugin(
    adapter=PostgresAdapter,
    credentials=Login,
    include_path=str(Path(__file__).parents[2] / "include" / "postgres"),
)
