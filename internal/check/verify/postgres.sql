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
      {% do results.append(real.execute(each.text ~ ('\n;' ~ rules.seal if each.code[:6] | lower == 'create' else ''), fetch=fetch)) %}
    {% endif %}
  {% endfor %}
  {{ return(results[-1]) }}
{% endmacro %}

{# A subtransaction's read-only mode ends with it. Outside a transaction, a statement's time is its transaction's. #}
{% macro incrementalize_read_only(sql, fetch=false) %}
  {% set real = incrementalize_real_adapter() %}
  {% set is_open = real.execute('select pg_catalog.now() <> pg_catalog.statement_timestamp()', fetch=true)[1][0][0] %}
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
