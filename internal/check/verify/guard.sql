{# All that dbt sends passes through here, and is sent only if it is known to read or to write a table of verify's own.
   guard.go holds the patterns. #}

{% macro incrementalize_rules() %}
  {{ return(fromjson(RULES)) }}
{% endmacro %}

{% macro statement(name=none, fetch_result=false, auto_begin=true, language='sql') %}
  {%- if execute -%}
    {%- if language != 'sql' -%}
      {%- do exceptions.raise_compiler_error('verify refused to run ' ~ language ~ ', which might write anywhere') -%}
    {%- endif -%}
    {%- set response, table = incrementalize_execute(caller(), auto_begin, fetch_result) -%}
    {%- if name is not none -%}
      {%- do store_result(name, response=response, agate_table=table) -%}
    {%- endif -%}
  {%- endif -%}
{% endmacro %}

{% macro incrementalize_execute(sql, auto_begin=false, fetch=false, limit=none) %}
  {{ return(incrementalize_send(sql, incrementalize_rules(), auto_begin, fetch, limit)) }}
{% endmacro %}

{% macro incrementalize_send(sql, rules, auto_begin=false, fetch=false, limit=none) %}
  {% set statements = incrementalize_admit(sql, rules) %}
  {% if rules.postgres and statements %}
    {{ return(incrementalize_execute_in_postgres(statements, rules.postgres, auto_begin, fetch)) }}
  {% endif %}
  {{ return(incrementalize_real_adapter().execute(sql, auto_begin=auto_begin, fetch=fetch, **({'limit': limit} if limit else {}))) }}
{% endmacro %}

{# Returns the statements of some SQL, or fails if any might write. #}
{% macro incrementalize_admit(sql, rules) %}
  {% set statements = incrementalize_split(sql | string, rules) %}
  {% for each in statements %}
    {% set objection = incrementalize_objection(each.code, rules) %}
    {% if objection %}
      {% do exceptions.raise_compiler_error('verify refused ' ~ objection | replace('«', '"') | replace('»', '"')) %}
    {% endif %}
  {% endfor %}
  {{ return(statements) }}
{% endmacro %}

{# Each statement has its text, and its code: the same length, with comments and strings blank and quoted names as «name». #}
{% macro incrementalize_split(sql, rules) %}
  {% set pieces, statements, done = [], [], namespace(to=0) %}
  {% for found in modules.re.finditer(rules.opaque, sql) %}
    {% set length = found.end() - found.start() %}
    {% do pieces.append(sql[done.to:found.start()]) %}
    {% if found.lastgroup == 'name' %}
      {% do pieces.append('«' ~ modules.re.sub('\\W', '_', found.group()[1:-1]) ~ '»') %}
    {% elif found.lastgroup == 'string' %}
      {% do pieces.append("'" ~ ' ' * (length - 2) ~ "'") %}
    {% else %}
      {% do pieces.append({'comment': ' ', 'separator': ';', 'unclosed': '…'}[found.lastgroup] * length) %}
    {% endif %}
    {% set done.to = found.end() %}
  {% endfor %}
  {% for found in modules.re.finditer('[^;\\s][^;]*', pieces | join ~ sql[done.to:]) %}
    {% do statements.append({'text': sql[found.start():found.end()], 'code': found.group()}) %}
  {% endfor %}
  {{ return(statements) }}
{% endmacro %}

{% macro incrementalize_objection(code, rules) %}
  {% set opening = modules.re.match(rules.admitted, code) %}
  {% set write = not opening and modules.re.match(rules.write, code) %}
  {% set hidden = opening and modules.re.compile(rules.hidden).search(code, opening.end()) %}
  {% if write %}
    {{ return('to write to ' ~ write.group(1) ~ ', which is not a table that it builds') }}
  {% elif not opening %}
    {{ return('`' ~ code.split()[:3] | join(' ') ~ '`, which is not known to be only a read') }}
  {% elif hidden %}
    {{ return('`' ~ hidden.group().strip('() \t\r\n') ~ '`, which might write') }}
  {% endif %}
  {{ return(none) }}
{% endmacro %}

{# The project's own Jinja gets this in place of the adapter. It has only the methods that are known to be safe. #}
{% macro incrementalize_adapter() %}
  {% if 'incrementalize_guarded' not in context %}
    {% set real, rules = adapter, incrementalize_rules() %}
    {% set methods = {
      'execute': incrementalize_execute, 'get_column_schema_from_query': incrementalize_describe, 'drop_relation': incrementalize_drop,
      'truncate_relation': incrementalize_truncate, 'rename_relation': incrementalize_rename, 'expand_target_column_types': incrementalize_expand,
    } %}
    {% for name in rules.methods if real[name] is defined %}
      {% do methods.update({name: real[name]}) %}
    {% endfor %}
    {% do context.update(incrementalize_real=real, incrementalize_guarded=namespace(methods)) %}
    {% do builtins.update(adapter=context.incrementalize_guarded) %}
    {% do dbt.update(statement=statement, run_hooks=run_hooks, apply_grants=apply_grants) %}
    {% for hooks in [pre_hooks, post_hooks] if hooks and compiled_code %}
      {% set admitted = incrementalize_admitted_hooks(hooks) %}
      {% do hooks.clear() %}
      {% do hooks.extend(admitted) %}
    {% endfor %}
    {# To check a contract, dbt sends the header and the query without a statement. #}
    {% if compiled_code and model.language == 'sql' %}
      {% do incrementalize_admit((config.get('sql_header') or '') ~ '\n;select * from (' ~ compiled_code ~ '\n)', rules) %}
    {% endif %}
  {% endif %}
  {{ return(context.incrementalize_guarded) }}
{% endmacro %}

{# While a model's file is rendered, dbt's macros, vars and render() do its bidding, so they get the guarded adapter too. #}
{% macro incrementalize_guard_model() %}
  {% do context.update(adapter=incrementalize_adapter()) %}
  {{ return(context.adapter) }}
{% endmacro %}

{% macro incrementalize_real_adapter() %}
  {{ return(context.get('incrementalize_real', adapter)) }}
{% endmacro %}

{% macro incrementalize_describe(sql) %}
  {% do incrementalize_admit(sql, incrementalize_rules()) %}
  {{ return(incrementalize_real_adapter().get_column_schema_from_query(sql)) }}
{% endmacro %}

{# Some adapters do these through an API, where no statement would be seen. #}
{% macro incrementalize_require_own(relation) %}
  {% do incrementalize_admit('drop table ' ~ relation.render(), incrementalize_rules()) %}
  {{ return(relation) }}
{% endmacro %}

{% macro incrementalize_drop(relation) %}
  {{ return(incrementalize_real_adapter().drop_relation(incrementalize_require_own(relation))) }}
{% endmacro %}

{% macro incrementalize_truncate(relation) %}
  {{ return(incrementalize_real_adapter().truncate_relation(incrementalize_require_own(relation))) }}
{% endmacro %}

{% macro incrementalize_rename(from_relation, to_relation) %}
  {{ return(incrementalize_real_adapter().rename_relation(incrementalize_require_own(from_relation), incrementalize_require_own(to_relation))) }}
{% endmacro %}

{% macro incrementalize_expand(from_relation, to_relation) %}
  {{ return(incrementalize_real_adapter().expand_target_column_types(from_relation, incrementalize_require_own(to_relation))) }}
{% endmacro %}
