{# What exists in the database. DuckDB matches names in any case, quoted or not. #}

{% macro same_duckdb_name(column, name) -%}
  lower({{ column }}) = lower('{{ name | replace("'", "''") }}')
{%- endmacro %}

{% macro duckdb__list_schemas(database) %}
  {{ return(run_query(
    "select schema_name from information_schema.schemata where " ~ same_duckdb_name('catalog_name', database.strip('"'))
  )) }}
{% endmacro %}

{% macro duckdb__check_schema_exists(information_schema, schema) %}
  {% set query %}
    select count(*) from information_schema.schemata
    where {{ same_duckdb_name('catalog_name', information_schema.database) }} and {{ same_duckdb_name('schema_name', schema) }}
  {% endset %}
  {{ return(run_query(query)) }}
{% endmacro %}

{% macro duckdb__list_relations_without_caching(schema_relation) %}
  {% set query %}
    select table_catalog, table_name, table_schema, if(table_type = 'VIEW', 'view', 'table') as kind
    from information_schema.tables
    where {{ same_duckdb_name('table_catalog', schema_relation.database) }}
      and {{ same_duckdb_name('table_schema', schema_relation.schema) }}
  {% endset %}
  {{ return(run_query(query)) }}
{% endmacro %}

{% macro duckdb__get_columns_in_relation(relation) %}
  {% set query %}
    select column_name, data_type from information_schema.columns
    where {{ same_duckdb_name('table_catalog', relation.database or 'temp') }}
      and {{ same_duckdb_name('table_schema', relation.schema or 'main') }}
      and {{ same_duckdb_name('table_name', relation.identifier) }}
    order by ordinal_position
  {% endset %}
  {{ return(sql_convert_columns_in_relation(run_query(query))) }}
{% endmacro %}

{% macro duckdb__get_catalog(information_schema, schemas) %}
  {% set query %}
    select
      table_catalog as table_database, table_schema, table_name, table_type,
      null as table_owner, TABLE_COMMENT as table_comment,
      column_name, ordinal_position as column_index, data_type as column_type, COLUMN_COMMENT as column_comment
    from information_schema.tables
    join information_schema.columns using (table_catalog, table_schema, table_name)
    where {{ same_duckdb_name('table_catalog', information_schema.database) }}
      and (false {% for schema in schemas %} or {{ same_duckdb_name('table_schema', schema) }} {% endfor %})
    order by table_schema, table_name, column_index
  {% endset %}
  {{ return(run_query(query)) }}
{% endmacro %}
