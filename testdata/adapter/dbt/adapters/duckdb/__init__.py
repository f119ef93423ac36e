"""A minimal dbt adapter of type `duckdb`, for tests on machines without dbt-duckdb."""

from pathlib import Path

from dbt.adapters.base import AdapterPlugin

from .adapter import DuckDBAdapter
from .connections import FileCredentials

Plugin = AdapterPlugin(
    adapter=DuckDBAdapter,
    credentials=FileCredentials,
    include_path=str(Path(__file__).parents[2] / "include" / "duckdb"),
)
