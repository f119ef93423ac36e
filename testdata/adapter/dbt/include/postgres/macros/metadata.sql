{# What exists in the database, and the time there. #}

{% macro postgres__list_schemas(database) %}
  {{ return(run_query('select nspname from pg_namespace')) }}
{% endmacro %}

{% macro postgres__check_schema_exists(information_schema, schema) %}
  {{ return(run_query('select count(*) from pg_namespace where nspname = ' ~ string_literal(escape_single_quotes(schema)))) }}
{% endmacro %}

{% macro postgres__list_relations_without_caching(schema_relation) %}
  {% call statement('relations', fetch_result=true) %}
    select table_catalog, table_name, table_schema, case table_type when 'VIEW' then 'view' else 'table' end as kind
    from information_schema.tables
    where lower(table_schema) = lower('{{ escape_single_quotes(schema_relation.schema) }}')
  {% endcall %}
  {{ return(load_result('relations').table) }}
{% endmacro %}

{# As in dbt-postgres, this opens a transaction. #}
{% macro postgres__get_columns_in_relation(relation) %}
  {% call statement('columns', fetch_result=true) %}
    select column_name, data_type, character_maximum_length, numeric_precision, numeric_scale
    from information_schema.columns
    where table_name = '{{ escape_single_quotes(relation.identifier) }}'
      and table_schema = {{ string_literal(escape_single_quotes(relation.schema)) if relation.schema else 'pg_my_temp_schema()::regnamespace::text' }}
    order by ordinal_position
  {% endcall %}
  {{ return(sql_convert_columns_in_relation(load_result('columns').table)) }}
{% endmacro %}

{% macro postgres__get_show_grant_sql(relation) %}
  select grantee, privilege_type from information_schema.table_privileges
  where (table_schema, table_name) = ('{{ escape_single_quotes(relation.schema) }}', '{{ escape_single_quotes(relation.identifier) }}')
    and grantor = current_user and grantee <> grantor
{% endmacro %}

{% macro postgres__current_timestamp() -%}
  now()
{%- endmacro %}

{% macro postgres__dateadd(datepart, interval, from_date_or_timestamp) -%}
  {{ from_date_or_timestamp }} + ({{ interval }}) * interval '1 {{ datepart }}'
{%- endmacro %}
