{# Creating and altering relations. #}

{# A contract's columns cannot be declared by CREATE TABLE AS, so that table is made and then filled. #}
{% macro duckdb__create_table_as(temporary, relation, sql) -%}
  {% if temporary or not config.get('contract').enforced %}
    {{ default__create_table_as(temporary, relation, sql) }}
  {% else %}
    {{ config.get('sql_header') or '' }}
    {{ get_assert_columns_equivalent(sql) }}
    create table {{ relation }} {{ get_table_columns_and_constraints() }};
    insert into {{ relation }} {{ get_select_subquery(sql) }};
  {% endif %}
{%- endmacro %}

{# Temporary tables live in a catalog of their own, and only as long as the node's session. #}
{% macro duckdb__make_temp_relation(base_relation, suffix) %}
  {{ return(api.Relation.create(identifier=base_relation.identifier ~ suffix, type='table')) }}
{% endmacro %}

{# The new name carries the true type: dbt calls a view that it is about to replace a table. #}
{% macro duckdb__rename_relation(from_relation, to_relation) %}
  {% call statement('rename_relation') %}
    alter {{ to_relation.type }} {{ from_relation }} rename to {{ adapter.quote(to_relation.identifier) }}
  {% endcall %}
{% endmacro %}

{# DuckDB takes one change in each ALTER. #}
{% macro duckdb__alter_relation_add_remove_columns(relation, add_columns, remove_columns) %}
  {% for column in add_columns or [] %}
    {% do run_query('alter table ' ~ relation ~ ' add column ' ~ column.quoted ~ ' ' ~ column.data_type) %}
  {% endfor %}
  {% for column in remove_columns or [] %}
    {% do run_query('alter table ' ~ relation ~ ' drop column ' ~ column.quoted) %}
  {% endfor %}
{% endmacro %}

{% macro duckdb__alter_column_type(relation, column_name, new_column_type) %}
  {% do run_query('alter table ' ~ relation ~ ' alter ' ~ adapter.quote(column_name) ~ ' type ' ~ new_column_type) %}
{% endmacro %}

{# DuckDB has no privileges. The log line lets a test see that dbt got this far. #}
{% macro duckdb__apply_grants(relation, grant_config, should_revoke) %}
  {% if grant_config %}
    {% do log('Grants on ' ~ relation ~ ' are ignored: ' ~ tojson(grant_config), info=true) %}
  {% endif %}
{% endmacro %}
