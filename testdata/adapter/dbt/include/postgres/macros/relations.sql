{# Creating relations and writing to them. The materializations and the strategies are dbt's own. #}

{% macro postgres__create_schema(relation) %}
  {% call statement('create_schema') %}
    create schema if not exists {{ relation.include(database=false, identifier=false) }}
  {% endcall %}
{% endmacro %}

{% macro postgres__drop_schema(relation) %}
  {% call statement('drop_schema') %}
    drop schema if exists {{ relation.include(database=false, identifier=false) }} cascade
  {% endcall %}
{% endmacro %}

{# A contract's columns cannot be declared by CREATE TABLE AS, so that table is made and then filled. #}
{% macro postgres__create_table_as(temporary, relation, sql) -%}
  {% set contracted = config.get('contract').enforced %}
  {{ config.get('sql_header') or '' }}
  {{ get_assert_columns_equivalent(sql) if contracted }}
  {% if contracted and not temporary %}
    create table {{ relation }} {{ get_table_columns_and_constraints() }};
    insert into {{ relation }} {{ get_select_subquery(sql) }};
  {% else %}
    create {{ 'temporary' if temporary }} table {{ relation }} as (
      {{ sql }}
    );
  {% endif %}
{%- endmacro %}

{# Postgres cuts a name at 63 bytes, which must not cost it the suffix. #}
{% macro suffixed_postgres_name(relation, suffix) %}
  {{ return(relation.identifier[:relation.relation_max_name_length() - suffix | length] ~ suffix) }}
{% endmacro %}

{% macro postgres__make_temp_relation(base_relation, suffix) %}
  {% set name = suffixed_postgres_name(base_relation, suffix ~ modules.datetime.datetime.now().strftime('%H%M%S%f')) %}
  {{ return(base_relation.incorporate(path={'database': none, 'schema': none, 'identifier': name})) }}
{% endmacro %}

{% macro postgres__make_intermediate_relation(base_relation, suffix) %}
  {{ return(base_relation.replace_path(identifier=suffixed_postgres_name(base_relation, suffix))) }}
{% endmacro %}

{% macro postgres__make_backup_relation(base_relation, backup_relation_type, suffix) %}
  {{ return(postgres__make_intermediate_relation(base_relation, suffix).incorporate(type=backup_relation_type)) }}
{% endmacro %}

{# An index needs a name that the table being replaced does not hold. #}
{% macro postgres__get_create_index_sql(relation, index_dict) -%}
  create {{ 'unique' if index_dict.get('unique') }} index if not exists
  "{{ local_md5(relation ~ index_dict ~ modules.datetime.datetime.now()) }}"
  on {{ relation }} using {{ index_dict.get('type') or 'btree' }} ({{ index_dict.columns | join(', ') }})
{%- endmacro %}

{% macro postgres__copy_grants() %}
  {{ return(false) }}
{% endmacro %}

{% macro postgres__get_incremental_default_sql(arg_dict) %}
  {{ return((get_incremental_delete_insert_sql if arg_dict.unique_key else get_incremental_append_sql)(arg_dict)) }}
{% endmacro %}
