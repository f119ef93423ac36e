{# Incremental strategies. append is dbt's own. #}

{% macro duckdb__get_incremental_default_sql(arg_dict) %}
  {{ return(get_incremental_delete_insert_sql(arg_dict)) }}
{% endmacro %}

{# Keys are compared one by one, so that a NULL matches nothing, as in a warehouse. #}
{% macro duckdb__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) %}
  {% if unique_key %}
    {% set keys = [unique_key] if unique_key is string else unique_key %}
    delete from {{ target }} as DBT_INTERNAL_DEST
    where exists (
      select 1
      from (select {% for key in keys %}{{ key }} as dbt_key_{{ loop.index }}, {% endfor %} from {{ source }})
      where true {% for key in keys %} and dbt_key_{{ loop.index }} = ({{ key }}) {% endfor %}
    )
    {% for predicate in incremental_predicates or [] %} and {{ predicate }} {% endfor %};
  {% endif %}
  {{ get_insert_into_sql(target, source, dest_columns) }}
{% endmacro %}

{# dbt's own MERGE leaves the inserted values unqualified, which DuckDB finds ambiguous. #}
{% macro duckdb__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) %}
  {% if not unique_key %}
    {{ return(get_insert_into_sql(target, source, dest_columns)) }}
  {% endif %}
  {% set keys = [unique_key] if unique_key is string else unique_key %}
  {% set inserted = dest_columns | map(attribute='quoted') | list %}
  {% set updated = get_merge_update_columns(config.get('merge_update_columns'), config.get('merge_exclude_columns'), dest_columns) %}
  merge into {{ target }} as DBT_INTERNAL_DEST
  using {{ source }} as DBT_INTERNAL_SOURCE
  on true
    {% for key in keys %} and DBT_INTERNAL_SOURCE.{{ key }} = DBT_INTERNAL_DEST.{{ key }} {% endfor %}
    {% for predicate in incremental_predicates or [] %} and ({{ predicate }}) {% endfor %}
  when matched then update set
    {% for column in updated %} {{ column }} = DBT_INTERNAL_SOURCE.{{ column }}{{ ',' if not loop.last }} {% endfor %}
  when not matched then insert ({{ inserted | join(', ') }})
    values (DBT_INTERNAL_SOURCE.{{ inserted | join(', DBT_INTERNAL_SOURCE.') }})
{% endmacro %}
