{# These take the place of the project's own macros, so that dbt stays inside one schema. #}

{% macro incrementalize_scratch() %}
  {{ return(fromjson(SETTINGS)) }}
{% endmacro %}

{% macro generate_database_name(custom_database_name=none, node=none) %}
  {{ return(target.database) }}
{% endmacro %}

{% macro generate_schema_name(custom_schema_name=none, node=none) %}
  {{ return(SCHEMA) }}
{% endmacro %}

{% macro generate_alias_name(custom_alias_name=none, node=none) %}
  {% if custom_alias_name and custom_alias_name.startswith('incrementalize__') %}
    {{ return(custom_alias_name | replace('incrementalize__', '', 1)) }}
  {% elif node.config.get('materialized') == 'ephemeral' %}
    {{ return(node.name ~ ('_v' ~ node.version | replace('.', '_') if node.version else '')) }}
  {% endif %}
  {{ return(fromjson(SETTINGS).inputs.get(node.unique_id) or node.unique_id | replace('.', '_')) }}
{% endmacro %}

{# A snapshot's target_schema does not go through generate_schema_name. #}
{% macro ref() %}
  {% set relation = builtins.ref(*varargs, **kwargs) %}
  {% if execute and relation.schema and relation.identifier in incrementalize_scratch().inputs.values() %}
    {{ return(relation.replace_path(database=incrementalize_scratch().database or target.database, schema=SCHEMA)) }}
  {% endif %}
  {{ return(relation) }}
{% endmacro %}

{% macro source(source_name, table_name) %}
  {% set relation = builtins.source(source_name, table_name) %}
  {% set pinned = execute and incrementalize_scratch().sources.get(source_name ~ '.' ~ table_name) %}
  {% if pinned %}
    {{ return(relation.replace_path(database=incrementalize_scratch().database or target.database, schema=SCHEMA, identifier=pinned)) }}
  {% endif %}
  {{ return(relation) }}
{% endmacro %}

{# Every materialization calls this before it builds, which makes it the place for a last check. #}
{% macro run_hooks(hooks, inside_transaction=True) %}
  {% if this.schema | lower != SCHEMA | lower %}
    {{ exceptions.raise_compiler_error('verify refused to build ' ~ this ~ ', which is outside its scratch schema') }}
  {% endif %}
{% endmacro %}

{% macro apply_grants(relation, grant_config, should_revoke=True) %}{% endmacro %}

{# A model's own Jinja can write too, through run_query. #}
{% macro statement() -%}
  {%- if execute -%}
    {%- set sql = caller() -%}
    {%- set writes = modules.re.match(WRITES, sql) -%}
    {%- set written = writes.group(1) | lower if writes else none -%}
    {%- if written and SCHEMA | lower not in written and '__dbt_' not in written -%}
      {{ exceptions.raise_compiler_error('verify refused to write to ' ~ writes.group(1) ~ ', which is outside its scratch schema') }}
    {%- endif -%}
    {%- call dbt.statement(*varargs, **kwargs) -%}{{ sql }}{%- endcall -%}
  {%- endif -%}
{%- endmacro %}
