{# In Postgres a query can write through a function, an operator or a policy, so each runs in a read-only transaction. #}

{% macro incrementalize_execute_in_postgres(statements, rules, auto_begin, fetch) %}
  {% set real, results = incrementalize_real_adapter(), [] %}
  {% if auto_begin %}
    {% do real.execute('set local client_min_messages to default', auto_begin=true) %}
  {% endif %}
  {% for each in statements %}
    {% set fill, change = modules.re.match(rules.fill, each.code), modules.re.match(rules.change, each.code) %}
    {% if change %}
      {% do real.execute(rules.require_table | replace('{table}', each.text[change.start(1):change.end(1)] | replace("'", "''"))) %}
    {% endif %}
    {% if modules.re.match(rules.read, each.code) %}
      {% do results.append(incrementalize_read_only(each.text, fetch)) %}
    {% elif fill %}
      {% do results.append(incrementalize_fill(each.text, fill, rules)) %}
    {% else %}
      {% set sql = each.text ~ ('\n;' ~ rules.seal if each.code[:6] | lower == 'create' else '') %}
      {% do results.append(incrementalize_watched(sql, rules, fetch) if modules.re.match(rules.watched, each.code) else real.execute(sql, fetch=fetch)) %}
    {% endif %}
  {% endfor %}
  {{ return(results[-1]) }}
{% endmacro %}

{# Outside a transaction, a statement's time is its transaction's. #}
{% macro incrementalize_in_transaction() %}
  {{ return(incrementalize_real_adapter().execute('select pg_catalog.now() <> pg_catalog.statement_timestamp()', fetch=true)[1][0][0]) }}
{% endmacro %}

{# A DELETE or a MERGE cannot run read-only, so it is undone if it changed another table too. #}
{% macro incrementalize_watched(sql, rules, fetch) %}
  {% set real, is_open = incrementalize_real_adapter(), incrementalize_in_transaction() %}
  {% do real.execute('begin') if not is_open %}
  {% set before = real.execute(rules.written, fetch=true)[1] | map('first') | list %}
  {% set result = real.execute(sql, fetch=fetch) %}
  {% for table in real.execute(rules.written, fetch=true)[1] | map('first') if table not in before %}
    {% do real.execute('rollback') %}
    {% do exceptions.raise_compiler_error('verify refused to write to ' ~ table ~ ', which is not a table that it builds') %}
  {% endfor %}
  {% do real.execute('commit') if not is_open %}
  {{ return(result) }}
{% endmacro %}

{# A subtransaction's read-only mode ends with it. #}
{% macro incrementalize_read_only(sql, fetch=false) %}
  {% set real, is_open = incrementalize_real_adapter(), incrementalize_in_transaction() %}
  {% do real.execute(('savepoint incrementalize' if is_open else 'begin') ~ '; set local transaction_read_only = on') %}
  {% set result = real.execute(sql, fetch=fetch) %}
  {% do real.execute('release savepoint incrementalize' if is_open else 'commit') %}
  {{ return(result) }}
{% endmacro %}

{# A read-only transaction can fill a temporary table, so the rows of a CREATE TABLE AS or an INSERT go through one. #}
{% macro incrementalize_fill(text, fill, rules) %}
  {% set real, stage, query = incrementalize_real_adapter(), 'pg_temp.incrementalize_stage', text[fill.end():] %}
  {% set target = 'created' if fill.group('created') else 'table' %}
  {% set table, columns = text[fill.start(target):fill.end(target)], text[fill.start('columns'):fill.end('columns')] %}
  {% if target == 'created' %}
    {% do real.execute(text ~ '\nwith no data;' ~ rules.seal) %}
  {% endif %}
  {% do real.execute('create temporary table ' ~ stage ~ ' as select ' ~ (columns[1:-1] or '*') ~ ' from ' ~ table ~ ' with no data') %}
  {% do incrementalize_read_only('insert into ' ~ stage ~ ' ' ~ query) %}
  {% set result = real.execute('insert into ' ~ table ~ columns ~ ' select * from ' ~ stage) %}
  {% do real.execute('drop table ' ~ stage) %}
  {{ return(result) }}
{% endmacro %}
