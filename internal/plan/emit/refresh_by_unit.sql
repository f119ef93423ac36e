{#
    refresh_by_unit, version 1. Written by incrementalize. Do not edit it: `incrementalize patch` brings upgrades.

    Keeps an incremental model equal to a full rebuild, while recomputing only the units (orders, days, ...) whose inputs changed.
    A run is one transaction on one snapshot, so a run that dies has changed nothing:

        detect    checksum each input by key, and compare with the checksums that the last run stored
        route     follow the changed keys to the units that they touch
        narrow    give the model's own SQL only the input rows that those units need
        replace   delete the units, insert their new rows, and store the new checksums

    Whenever that could be wrong, the run is a full build instead, and the log says why.

    A model's plan is in its meta.refresh_by_unit:

        unit      the output columns whose rows can be recomputed alone, one value at a time
        pins      hashes of the SQL that the plan is right for, taken together with the plan itself
        watch     an entry for each way in which an input reaches the result:
            input     a model, seed, snapshot or source.table
            key       SQL over the input that gives a row's unit. If it is empty, any change rebuilds the table
            through   or the key is not the unit, but is joined to the SQL in `equals`, over this earlier watch
            nulls     how that join treats a NULL, if not as = does: 'match' each other, or match 'anything', as in NOT IN
            columns   what the model reads of the input; '*' and the default are all that it has
            read      which mention of the input in the compiled SQL this is, if not the first
            name      what `through` calls this watch, if not its input
            alias     the name by which the SQL refers to a mention that has no alias of its own
            lacks     names that the SQL would read in another way if the input had such columns
            layout    a hash of the input's column names, where the SQL depends on their positions

    The var refresh_by_unit: false makes every run a full build. The var refresh_by_unit_schema says where the state lives.
    `dbt run-operation refresh_by_unit_forget --args '{name: my_model}'` drops a model's state.
#}


{# ---- What a model calls ------------------------------------------------------------------------------------------------- #}

{# True when the pre-hook writes the rows. The model's own query must then yield none, or dbt would append them too. #}
{% macro refreshed_by_hook() %}
    {% if not by_unit_applies() %}{{ return(false) }}{% endif %}
    {% if not by_unit_hooks(pre_hooks, 'refresh_by_unit') or not by_unit_hooks(post_hooks, 'refresh_by_unit_seal') %}
        {{ by_unit_fail('its config needs both the pre_hook refresh_by_unit() and the post_hook refresh_by_unit_seal()') }}
    {% elif config.get('incremental_strategy') not in ['append', 'merge'] %}
        {{ by_unit_fail("its incremental_strategy must stay 'append' or 'merge', which leave the hook's rows alone") }}
    {% endif %}

    {# The SQL must describe the whole table, so is_incremental() stays false in the model and in its macros. #}
    {% do model.config.update({'materialized': 'table'}) %}
    {% if is_incremental() %}{{ by_unit_fail('this version of dbt does not let it switch is_incremental() off') }}{% endif %}
    {{ return(flags.WHICH in ['run', 'build', 'retry'] and by_unit_table_stays()) }}
{% endmacro %}


{# The pre-hook. #}
{% macro refresh_by_unit() %}
    {% if not by_unit_applies() or flags.WHICH == 'clone' %}{{ return('') }}{% endif %}
    {% set query = by_unit_query() %}
    {% if by_unit_table_stays() and not query.guarded %}
        {{ by_unit_fail('all of its SQL must lie between the two `if refreshed_by_hook()` blocks, or each run would add every row again') }}
    {% endif %}

    {% if not adapter.dispatch('by_unit_can_refresh')() %}
        {% if query.guarded %}{% do by_unit_rebuild(query) %}{% endif %}
        {{ return(by_unit_log('full build, since this file cannot refresh by unit on ' ~ target.type)) }}
    {% endif %}

    {% set state = by_unit_state(this) %}
    {% do adapter.dispatch('by_unit_begin')(state, query.inputs.values() | list) %}
    {% if config.get('sql_header') %}{% do run_query(config.get('sql_header')) %}{% endif %}
    {% set plan = by_unit_plan(query, state) %}

    {% if not query.guarded %}
        {# dbt builds the table next, from this snapshot, unless another hook gets in between. #}
        {% set alone = by_unit_hooks(pre_hooks[-1:], 'refresh_by_unit') and by_unit_hooks(post_hooks[:1], 'refresh_by_unit_seal') %}
        {% do by_unit_start_state(plan, state) if alone else by_unit_drop_state(state) %}
        {{ return(by_unit_log('full build, since ' ~ (plan.unusable or 'dbt is making the table anew'))) }}
    {% endif %}

    {% set table_sum = {} %}
    {% set reason = plan.unusable or by_unit_distrust(plan, state, table_sum) %}
    {% if reason %}
        {% do by_unit_start_state(plan, state) %}
    {% else %}
        {% set reason = by_unit_refresh(query, plan, state, table_sum) %}
    {% endif %}
    {% if reason %}
        {% do by_unit_rebuild(query) %}
        {% if not plan.unusable %}{% do by_unit_seal(state, by_unit_table_sum()) %}{% endif %}
        {% do by_unit_log('full build, since ' ~ reason) %}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{# The post-hook. It ties the state to a table that dbt has just made, and ends the transaction where dbt would not. #}
{% macro refresh_by_unit_seal() %}
    {% if by_unit_applies() and flags.WHICH != 'clone' and adapter.dispatch('by_unit_can_refresh')() %}
        {% set state = by_unit_state(this) %}
        {% if not by_unit_query().guarded and by_unit_stored(state) %}{% do by_unit_seal(state, by_unit_table_sum()) %}{% endif %}
        {% do adapter.dispatch('by_unit_end')() %}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{% macro refresh_by_unit_forget(name) %}
    {% do run_query('begin') %}
    {% do by_unit_drop_state(by_unit_state(ref(name))) %}
    {% do run_query('commit') %}
{% endmacro %}


{# ---- The model's SQL, and whether the plan still fits it ---------------------------------------------------------------- #}

{#
    sql is the model's real query. text is the same without comments, and with <<node id>> for each input, so it reads alike
    on every target. inputs gives the relation that dbt wrote for each id, which follows --defer and a project's own ref().
#}
{% macro by_unit_query() %}
    {% set guard = modules.re.search('(?is)^(.*?)select\\s+refreshed_by_hook\\.\\*\\s+from\\s*\\((.*)\\)\\s*as\\s+refreshed_by_hook\\s+where\\s+false(.*)$', model.compiled_code) %}
    {% set before, body, after = guard.groups() if guard else ['', model.compiled_code, ''] %}
    {# Only the queries of ephemeral parents may stand outside the guard. #}
    {% set guarded = guard and not by_unit_tokens(after) and modules.re.match('(?is)(with .*\\))?$', by_unit_tokens(before) | join(' ')) %}

    {% set found = namespace(parts=[by_unit_uncomment(before), by_unit_uncomment(body)], inputs={}) %}
    {% for id in by_unit_parents(model) | unique | sort(case_sensitive=true) %}
        {% for name in by_unit_spellings(id) if id not in found.inputs and modules.re.search(by_unit_whole(name), found.parts | join(' ')) %}
            {% do found.inputs.update({id: name}) %}
            {% set found.parts = [modules.re.sub(by_unit_whole(name), '<<' ~ id ~ '>>', found.parts[0]), modules.re.sub(by_unit_whole(name), '<<' ~ id ~ '>>', found.parts[1])] %}
        {% endfor %}
    {% endfor %}

    {# dbt joins ephemeral parents to a query's own WITH by a comma, but cannot when the guard is in the way. #}
    {% set tokens = [] %}
    {% for token in by_unit_tokens(found.parts | join(' ')) %}{% do tokens.append(',' if token | lower == 'with' else token) %}{% endfor %}
    {{ return({
        'guarded': true if guarded else false, 'inputs': found.inputs, 'hash': local_md5(tokens | join(' ')),
        'sql': before ~ 'select * from (' ~ body ~ '\n) as model_query' if before | trim else body,
        'text': found.parts[0] ~ 'select * from (' ~ found.parts[1] ~ '\n) as model_query',
    }) }}
{% endmacro %}

{# Group 1 is a token. A comment matches with no group. From a dollar quote or a nested comment on, all is one token. #}
{% macro by_unit_token_pattern() -%}
    (?s)--[^\r\n]*|/\*(?:[^*/]|\*+[^*/]|/+[^*/])*\*+/|(/\*.*|\$[A-Za-z0-9_]*\$.*|[eE]'(?:[^'\\]|\\.|'')*'|(?:'[^']*')+|(?:"[^"]*")+|[A-Za-z0-9_]+|[^ \t\r\n])
{%- endmacro %}

{% macro by_unit_tokens(sql) %}
    {{ return(modules.re.findall(by_unit_token_pattern(), sql | trim) | select | list) }}
{% endmacro %}

{% macro by_unit_uncomment(sql) %}
    {% set kept = [] %}
    {% for whole, token in modules.re.findall('(?s)(' ~ by_unit_token_pattern()[4:] ~ '|.)', sql) %}
        {% do kept.append(token or (whole if whole | length == 1 else ' ')) %}
    {% endfor %}
    {{ return(kept | join) }}
{% endmacro %}

{% macro by_unit_whole(name) %}
    {{ return(('\\b' if modules.re.match('[A-Za-z0-9_]', name[0]) else '') ~ modules.re.escape(name) ~ ('\\b' if modules.re.match('[A-Za-z0-9_]', name[-1]) else '')) }}
{% endmacro %}

{# The ids of the relations that a node's compiled SQL can name. An ephemeral parent's SQL is part of it. #}
{% macro by_unit_parents(node) %}
    {% set ids = [] %}
    {% for id in node.depends_on.nodes if id in graph.nodes or id in graph.sources %}
        {% set ephemeral = id in graph.nodes and graph.nodes[id].config.materialized == 'ephemeral' %}
        {% do ids.extend(by_unit_parents(graph.nodes[id]) if ephemeral else [id]) %}
    {% endfor %}
    {{ return(ids) }}
{% endmacro %}

{% macro by_unit_spellings(id) %}
    {% set node = graph.sources.get(id) or graph.nodes[id] %}
    {% set names = [node.relation_name, (node.get('defer_relation') or {}).get('relation_name')] %}
    {% if id in model.depends_on.nodes %}
        {% do names.insert(0, (source(node.source_name, node.name) if id in graph.sources else ref(node.package_name, node.name, v=node.get('version'))) | string) %}
    {% endif %}
    {{ return(names | select | list) }}
{% endmacro %}

{# The plan, with each watch tied to its relation, columns and state table. Or else `unusable`, which says why not. #}
{% macro by_unit_plan(query, state) %}
    {% set written = (config.get('meta') or {}).get('refresh_by_unit') or {} %}
    {% set pin = local_md5(query.hash ~ tojson([written.get('unit'), written.get('watch')], sort_keys=true))[:16] %}
    {% set replan = '. Run `incrementalize patch --select ' ~ model.name ~ '` to plan it again' %}
    {% if var('refresh_by_unit', true) | string | lower == 'false' %}
        {{ return({'unusable': 'the var refresh_by_unit is false'}) }}
    {% elif flags.EMPTY or invocation_args_dict.get('sample') %}
        {{ return({'unusable': '--empty or --sample hides rows of its inputs'}) }}
    {% elif pin not in written.get('pins', []) %}
        {{ return({'unusable': 'its SQL is not the SQL that was planned' ~ replan}) }}
    {% endif %}

    {% set watches, described = [], {} %}
    {% for entry in written.watch %}
        {% set watch = dict(entry, number=loop.index, name=entry.get('name', entry.input), stored=entry.key | list, hashed=[]) %}
        {# A table that the SQL names by hand stands for itself. #}
        {% do watch.update(relation=entry.input, mention=entry.input, table=state.path ~ '_' ~ loop.index) %}
        {% for id, name in query.inputs.items() if ('.' ~ id).endswith('.' ~ entry.input) %}
            {% do watch.update(relation=name, mention='<<' ~ id ~ '>>') %}
        {% endfor %}
        {% if watch.relation not in described %}
            {% do described.update({watch.relation: adapter.dispatch('by_unit_columns')(watch.relation)}) %}
        {% endif %}
        {# A watch's state also holds what later watches are joined to, so that their changes can be followed back through it. #}
        {% for parent in watches if parent.name == entry.get('through') %}
            {% do watch.update(parent=parent.number, links=[]) %}
            {% for sql in entry.equals %}
                {% if sql not in parent.stored %}{% do parent.stored.append(sql) %}{% endif %}
                {% do watch.links.append(by_unit_names(parent.stored, 'kept.')[parent.stored.index(sql)]) %}
            {% endfor %}
        {% endfor %}
        {% do watches.append(watch) %}
    {% endfor %}

    {% for watch in watches %}
        {% set wanted = watch.get('columns', ['*']) | map('lower') | list %}
        {% set present = described[watch.relation] | map(attribute='name') | map('lower') | list %}
        {% for name in wanted + watch.stored if name not in present + ['*'] and (name in wanted or modules.re.match('[a-z_][a-z0-9_]*$', name)) %}
            {{ return({'unusable': watch.input ~ ' no longer has the column ' ~ name ~ replan}) }}
        {% endfor %}
        {% if watch.get('lacks', []) | select('in', present) | list or watch.get('layout') not in [none, local_md5(present | join(','))[:8]] %}
            {{ return({'unusable': 'the columns of ' ~ watch.input ~ ' have changed what the SQL means' ~ replan}) }}
        {% endif %}
        {% for column in described[watch.relation] if '*' in wanted or column.name | lower in wanted %}{% do watch.hashed.append(column) %}{% endfor %}
    {% endfor %}

    {% set settings = [model.get('constraints'), adapter.dispatch('by_unit_session')()] %}
    {% for name, value in model.config | dictsort if name not in ['meta', 'tags', 'docs', 'full_refresh'] %}{% do settings.append([name, value]) %}{% endfor %}
    {% for column in model.columns.values() if config.get('contract').enforced %}{% do settings.append([column.name, column.data_type, column.constraints]) %}{% endfor %}
    {{ return({'unit': written.unit, 'watches': watches, 'facts': {
        "the version of its state": '1',
        'its SQL': pin,
        'its config': by_unit_digest(settings),
        'an input or its columns': by_unit_digest([watches | map(attribute='relation') | list, watches | map(attribute='hashed') | list]),
    }}) }}
{% endmacro %}


{# ---- The state ---------------------------------------------------------------------------------------------------------- #}

{#
    by_unit__<model>__<hash> lists facts: what the state was made for, and what the last run left behind.
    by_unit__<model>__<hash>_<n> holds a count and a checksum for each key of the nth watch.
#}
{% macro by_unit_state(relation) %}
    {% set schema = var('refresh_by_unit_schema', none) or adapter.dispatch('by_unit_schema')(relation) %}
    {% set name = 'by_unit__' ~ modules.re.sub('[^a-z0-9]', '_', relation.identifier | lower)[:36] ~ '__' ~ local_md5(relation.schema ~ '.' ~ relation.identifier)[:8] %}
    {% set place = by_unit_quote(relation.database) ~ '.' ~ by_unit_quote(schema) %}
    {{ return({'database': relation.database, 'schema': schema, 'place': place, 'name': name, 'path': place ~ '.' ~ name}) }}
{% endmacro %}

{% macro by_unit_stored(state) %}
    {% set tables = [] %}
    {% for row in run_query(adapter.dispatch('by_unit_list')(state)) %}{% do tables.append(state.place ~ '.' ~ row[0]) %}{% endfor %}
    {{ return(tables | sort) }}
{% endmacro %}

{% macro by_unit_drop_state(state) %}
    {% for table in by_unit_stored(state) %}{% do run_query('drop table ' ~ table) %}{% endfor %}
{% endmacro %}

{# Goes with a full build. The state counts for nothing until it is sealed. #}
{% macro by_unit_start_state(plan, state) %}
    {% do by_unit_drop_state(state) %}
    {% if plan.unusable %}{{ return('') }}{% endif %}
    {% do adapter.dispatch('by_unit_create')(state.path, "select cast('' as text) as fact, cast('' as text) as was where false") %}
    {% do by_unit_note(state, plan.facts) %}
    {% for watch in plan.watches %}{% do adapter.dispatch('by_unit_create')(watch.table, by_unit_checksums(watch)) %}{% endfor %}
{% endmacro %}

{# Two runs cannot both rewrite these rows, so only one of them commits. #}
{% macro by_unit_seal(state, table_sum) %}
    {% do by_unit_note(state, {'the run': invocation_id, 'the table': by_unit_digest(table_sum), 'its state': by_unit_state_sum(state)}) %}
{% endmacro %}

{% macro by_unit_note(state, facts) %}
    {% set rows = [] %}
    {% for fact, value in facts.items() %}{% do rows.append("('" ~ fact ~ "', '" ~ value ~ "')") %}{% endfor %}
    {% do run_query('delete from ' ~ state.path ~ " where fact in ('" ~ facts | join("', '") ~ "')") %}
    {% do run_query('insert into ' ~ state.path ~ ' values ' ~ rows | join(', ')) %}
{% endmacro %}

{# Why the state says nothing about this table, or none if it does. It fills in table_sum on the way. #}
{% macro by_unit_distrust(plan, state, table_sum) %}
    {% if by_unit_stored(state) != ([state.path] + plan.watches | map(attribute='table') | list) | sort %}
        {{ return('it has no state, or only part of one') }}
    {% endif %}
    {% set was = {} %}
    {% for row in run_query('select fact, was from ' ~ state.path) %}{% do was.update({row[0]: row[1]}) %}{% endfor %}
    {% for fact, value in plan.facts.items() if was.get(fact) != value %}{{ return(fact ~ ' changed') }}{% endfor %}
    {% if was.get('its state') != by_unit_state_sum(state) %}{{ return('something else wrote to its state') }}{% endif %}
    {% do table_sum.update(by_unit_table_sum()) %}
    {{ return('something else wrote to the table' if was.get('the table') != by_unit_digest(table_sum) else none) }}
{% endmacro %}

{% macro by_unit_state_sum(state) %}
    {% set sums = [] %}
    {% for table in by_unit_stored(state) if table != state.path %}
        {% do sums.append('(select ' ~ by_unit_text('count(*)') ~ " || ':' || " ~ by_unit_text('coalesce(sum(by_unit_sum), 0)') ~ ' from ' ~ table ~ ')') %}
    {% endfor %}
    {{ return(by_unit_digest(run_query('select ' ~ sums | join(" || ',' || "))[0][0])) }}
{% endmacro %}

{# The table's identity is what it holds, so a clone, another branch's build and a stray UPDATE all show. #}
{% macro by_unit_table_sum(condition='true', columns=none) %}
    {% set columns = columns or adapter.dispatch('by_unit_columns')(this) %}
    {% set row = run_query(
        'select count(*), ' ~ by_unit_text('coalesce(sum(' ~ adapter.dispatch('by_unit_row_mark')(columns) ~ '), 0)') ~ ' from ' ~ this ~ ' where ' ~ condition
    )[0] %}
    {{ return({'columns': columns, 'rows': row[0] | int, 'sum': row[1] | int}) }}
{% endmacro %}


{# ---- A refresh ---------------------------------------------------------------------------------------------------------- #}

{# Brings the state up to date, and the table too unless it returns a reason to rebuild. #}
{% macro by_unit_refresh(query, plan, state, table_sum) %}
    {% set changed = by_unit_detect(plan.watches) %}
    {% set whole = changed | rejectattr('key') | map(attribute='input') | first %}
    {% set pending = by_unit_route(plan, table_sum.columns) if changed and not whole else {'units': 0} %}
    {% for watch in changed %}{% do by_unit_advance(watch) %}{% endfor %}
    {% for watch in plan.watches %}{% do run_query('drop table by_unit_changed_' ~ watch.number) %}{% endfor %}
    {% if whole %}{{ return(whole ~ ' changed, and any row may depend on it') }}{% endif %}

    {% set old = by_unit_table_sum(pending.condition, table_sum.columns) if pending.units else {'rows': 0, 'sum': 0} %}
    {% set cheaper = old.rows * 2 > table_sum.rows and table_sum.rows >= var('refresh_by_unit_min_rows', 1000) %}
    {% if pending.units and not cheaper %}
        {% set names = table_sum.columns | map(attribute='sql') | join(', ') %}
        {% do run_query('delete from ' ~ this ~ ' where ' ~ pending.condition) %}
        {% do run_query('insert into ' ~ this ~ ' (' ~ names ~ ')\n' ~ by_unit_narrow(query, plan, pending, names)) %}
    {% endif %}
    {% set new = by_unit_table_sum(pending.condition, table_sum.columns) if pending.units and not cheaper else old %}
    {% if changed %}{% do run_query('drop table by_unit_pending') %}{% endif %}
    {% if cheaper %}{{ return('that is cheaper than replacing ' ~ old.rows ~ ' of its ' ~ table_sum.rows ~ ' rows') }}{% endif %}

    {% do table_sum.update(rows=table_sum.rows - old.rows + new.rows, sum=table_sum.sum - old.sum + new.sum) %}
    {% if changed %}{% do by_unit_seal(state, table_sum) %}{% endif %}
    {% do by_unit_log('refreshed ' ~ pending.units ~ ' units: ' ~ old.rows ~ ' rows out, ' ~ new.rows ~ ' in, ' ~ table_sum.rows ~ ' in all') %}
    {{ return(none) }}
{% endmacro %}

{% macro by_unit_checksums(watch) %}
    {% set keys = by_unit_names(watch.stored) %}
    select {% for key in keys %}{{ key }}, {% endfor %}count(*) as by_unit_rows, coalesce(sum(by_unit_hash), 0) as by_unit_sum
    from (
        select {% for sql in watch.stored %}{{ sql }} as {{ keys[loop.index0] }}, {% endfor %}
            {{- adapter.dispatch('by_unit_row_hash')(watch.hashed) if watch.hashed else 0 }} as by_unit_hash
        from {{ watch.relation }}
    ) as hashed
    {% if keys %}group by {{ keys | join(', ') }}{% endif %}
{% endmacro %}

{# Leaves each watch's changed keys, with their new checksums, in by_unit_changed_<n>. Returns the watches that have any. #}
{% macro by_unit_detect(watches) %}
    {% set counts, changed = [], [] %}
    {% for watch in watches %}
        {% set keys = by_unit_names(watch.stored) %}
        {% set sql %}
            select {% for key in keys %}{{ key }}, {% endfor %}
                sum(by_unit_rows * is_new) as by_unit_rows, sum(by_unit_sum * is_new) as by_unit_sum
            from (
                select *, 1 as is_new from ({{ by_unit_checksums(watch) }}) as now
                union all
                select *, 0 from {{ watch.table }}
            ) as both_times
            {% if keys %}group by {{ keys | join(', ') }}{% endif %}
            having sum(by_unit_rows * (2 * is_new - 1)) <> 0 or sum(by_unit_sum * (2 * is_new - 1)) <> 0
        {% endset %}
        {% do adapter.dispatch('by_unit_temporary')('by_unit_changed_' ~ watch.number, sql) %}
        {% do counts.append('(select count(*) from by_unit_changed_' ~ watch.number ~ ')') %}
    {% endfor %}
    {% for count in run_query('select ' ~ counts | join(', '))[0] %}
        {% if count %}{% do changed.append(watches[loop.index0]) %}{% endif %}
    {% endfor %}
    {{ return(changed) }}
{% endmacro %}

{% macro by_unit_advance(watch) %}
    {% set kept = by_unit_names(watch.stored, 'kept.') %}
    {% set changed = 'by_unit_changed_' ~ watch.number %}
    {% do run_query('delete from ' ~ watch.table ~ ' as kept where ' ~ by_unit_among(kept, changed, 'match', true)) %}
    {% do run_query('insert into ' ~ watch.table ~ ' select * from ' ~ changed ~ ' where by_unit_rows > 0') %}
{% endmacro %}

{#
    Leaves the touched units in by_unit_pending. A joined input's keys are looked up in the state of the watch that it is joined
    to. The old state suffices: had that watch's rows changed too, they would mark their units by themselves.
#}
{% macro by_unit_route(plan, columns) %}
    {% set unit, roots = [], [] %}
    {% for name in plan.unit %}
        {% for column in columns if column.name | lower == name | lower %}{% do unit.append(column) %}{% endfor %}
    {% endfor %}
    {% set keys = by_unit_names(unit) %}
    {% for watch in plan.watches if watch.key and not watch.parent %}
        {# A union or a contract may change a key's type on its way to the table. #}
        {% do watch.update(types=adapter.dispatch('by_unit_columns')('by_unit_changed_' ~ watch.number)) %}
        {% do roots.append('select ' ~ by_unit_typed(keys, watch.types, unit) | join(', ') ~ ' from touched_' ~ watch.number) %}
    {% endfor %}
    {% set sql %}
        with {% for watch in plan.watches | selectattr('key') | reverse %}touched_{{ watch.number }} as (
            select {{ by_unit_names(watch.key) | join(', ') }} from by_unit_changed_{{ watch.number }}
            {%- for child in plan.watches if child.parent == watch.number %}
            union all
            select {{ by_unit_names(watch.key) | join(', ') }} from {{ watch.table }} as kept
            where {{ by_unit_among(child.links, 'touched_' ~ child.number, child.nulls, by_unit_is_own(child, watch)) }}
            {%- endfor %}
        ){{ ',' if not loop.last }}
        {% endfor -%}
        select distinct * from ({{ roots | join(' union all ') }}) as units ({{ keys | join(', ') }})
    {% endset %}
    {% do adapter.dispatch('by_unit_temporary')('by_unit_pending', sql) %}

    {# Bounds travel as text, which keeps every digit. They let the warehouse skip storage that holds no pending unit. #}
    {% set asked = [] %}
    {% for key in keys %}
        {% set ordered = modules.re.match('(date|timestamp[a-z_ ()0-9]*|u?(tiny|small|big|huge)?int(eger)?)$', unit[loop.index0].type) %}
        {% do asked.append('count(*) - count(' ~ key ~ ')') %}
        {% for end in ['min', 'max'] %}{% do asked.append("'=' || " ~ by_unit_text(end ~ '(' ~ key ~ ')' if ordered else 'null')) %}{% endfor %}
    {% endfor %}
    {% set row = run_query('select ' ~ asked | join(', ') ~ ', count(*) from by_unit_pending')[0] %}
    {% set pending = {'unit': unit, 'units': row[asked | length] | int, 'ranges': row[:asked | length] | batch(3) | list} %}
    {% do pending.update(condition=by_unit_is_pending(unit | map(attribute='sql') | list, pending)) %}
    {{ return(pending) }}
{% endmacro %}

{% macro by_unit_is_pending(values, pending) %}
    {% set tests = [] %}
    {% for nulls, low, high in pending.ranges %}
        {% set value, type = values[loop.index0], pending.unit[loop.index0].type %}
        {% if low %}
            {% set within = "({0}) between cast('{1}' as {3}) and cast('{2}' as {3})".format(value, low[1:], high[1:], type) %}
            {% do tests.append('(' ~ within ~ ' or (' ~ value ~ ') is null)' if nulls else within) %}
        {% endif %}
    {% endfor %}
    {% set any_null = pending.ranges | map('first') | select | list %}
    {{ return((tests + [by_unit_among(values, 'by_unit_pending', 'match' if any_null else none, true)]) | join(' and ')) }}
{% endmacro %}

{# The model's SQL over only the rows that the pending units need, and then only those units. #}
{% macro by_unit_narrow(query, plan, pending, names) %}
    {% set needed, sql, seen = {}, [], {} %}
    {% for watch in plan.watches if watch.key %}
        {% set parent = plan.watches[watch.parent - 1] if watch.parent %}
        {% if parent %}
            {% set joined = '(select ' ~ watch.equals | join(', ') ~ ' from by_unit_needed_' ~ parent.number ~ ')' %}
            {% do watch.update(needs=by_unit_among(watch.key, joined, watch.nulls, by_unit_is_own(watch, parent))) %}
        {% else %}
            {% do watch.update(needs=by_unit_is_pending(by_unit_typed(watch.key, watch.types, pending.unit), pending)) %}
        {% endif %}
        {% do needed.update({'by_unit_needed_' ~ watch.number: 'select * from ' ~ watch.relation ~ ' where ' ~ watch.needs}) %}
    {% endfor %}

    {% set relations, patterns = {}, [] %}
    {% for id, name in query.inputs.items() %}{% do relations.update({'<<' ~ id ~ '>>': name}) %}{% endfor %}
    {% for mention in (relations | list + plan.watches | map(attribute='mention') | list) | unique(case_sensitive=true) %}
        {% do patterns.append(modules.re.escape(mention)) %}
    {% endfor %}
    {% for piece in modules.re.split('(' ~ patterns | join('|') ~ ')', query.text) %}
        {% do seen.update({piece: seen.get(piece, 0) + 1}) if loop.index is even %}
        {% set readers = [] %}
        {% for watch in plan.watches if piece in seen and watch.mention == piece and watch.get('read', 1) == seen[piece] %}{% do readers.append(watch) %}{% endfor %}
        {% if readers and not readers | rejectattr('key') | list %}
            {# A mention that serves several watches keeps what any of them needs, and each row only once. #}
            {% set name, branches = 'by_unit_read_' ~ loop.index, [] %}
            {% for watch in readers %}
                {% set taken = readers[:loop.index0] | map(attribute='needs') | join(') and not (') %}
                {% do branches.append('select * from by_unit_needed_' ~ watch.number ~ (' where not (' ~ taken ~ ')' if taken else '')) %}
            {% endfor %}
            {% do needed.update({name: branches | join(' union all ')}) %}
            {% do sql.append(name ~ (' as ' ~ readers[0].alias if readers[0].alias else '')) %}
        {% else %}
            {% do sql.append(relations.get(piece, piece)) %}
        {% endif %}
    {% endfor %}

    with {% for name, rows in needed.items() %}{{ name }} as ({{ rows }}){{ ',' if not loop.last }}
    {% endfor -%}
    select {{ names }} from ({{ sql | join }}) as narrowed
    where {{ by_unit_is_pending(by_unit_typed(pending.unit | map(attribute='sql') | list, [] if config.get('contract').enforced else pending.unit, pending.unit), pending) }}
{% endmacro %}

{# SQL that is true when the values are those of a row of `keys`. Keys are matched by the warehouse's own =, with its casts and collations. #}
{% macro by_unit_among(values, keys, nulls, same_types) %}
    {% set names = by_unit_names(values) %}
    {% set wanted = keys ~ ' as wanted (' ~ names | join(', ') ~ ')' if names else keys %}
    {% if nulls == 'anything' %}
        {{ return('((' ~ values[0] ~ ') in (select wanted.' ~ names[0] ~ ' from ' ~ wanted ~ ')) is not false') }}
    {% endif %}
    {% set tests = ['true'] if not values else [] %}
    {% for value in values %}
        {% set a, b = 'wanted.' ~ names[loop.index0], '(' ~ value ~ ')' %}
        {% do tests.append(adapter.dispatch('by_unit_same')(a, b, same_types) if nulls == 'match' else a ~ ' = ' ~ b) %}
    {% endfor %}
    {{ return('exists (select 1 from ' ~ wanted ~ ' where ' ~ tests | join(' and ') ~ ')') }}
{% endmacro %}

{% macro by_unit_rebuild(query) %}
    {% set table = this.incorporate(type='table') %}
    {% do adapter.dispatch('by_unit_replace_table')(table, query.sql) %}
    {% do create_indexes(table) %}
{% endmacro %}


{# ---- Small things ------------------------------------------------------------------------------------------------------- #}

{# False while dbt parses, in a unit test, and on a target where the model is a view or a table. #}
{% macro by_unit_applies() %}
    {{ return(execute and model.resource_type == 'model' and config.get('materialized') == 'incremental') }}
{% endmacro %}

{% macro by_unit_table_stays() %}
    {% set existing = load_cached_relation(this) %}
    {{ return(existing is not none and existing.is_table and not should_full_refresh()) }}
{% endmacro %}

{% macro by_unit_hooks(hooks, name) %}
    {{ return(modules.re.search('\\b' ~ name ~ '\\s*\\(', hooks | selectattr('transaction') | map(attribute='sql') | join(' ')) is not none) }}
{% endmacro %}

{% macro by_unit_is_own(watch, parent) %}
    {{ return(watch.relation == parent.relation and watch.key == watch.equals) }}
{% endmacro %}

{% macro by_unit_names(keys, prefix='') %}
    {% set names = [] %}
    {% for _ in keys %}{% do names.append(prefix ~ 'by_unit_' ~ loop.index) %}{% endfor %}
    {{ return(names) }}
{% endmacro %}

{# Casts each value to the wanted column's type, unless it has that already. #}
{% macro by_unit_typed(values, had, wanted) %}
    {% set typed = [] %}
    {% for value in values %}
        {% set type = wanted[loop.index0].type %}
        {% do typed.append(value if had and had[loop.index0].type == type else 'cast(' ~ value ~ ' as ' ~ type ~ ')') %}
    {% endfor %}
    {{ return(typed) }}
{% endmacro %}

{% macro by_unit_describe(sql) %}
    {% set columns = [] %}
    {% for row in run_query(sql) %}
        {% do columns.append({'name': row[0] | string, 'sql': by_unit_quote(row[0] | string), 'type': row[1] if "'" in row[1] or '"' in row[1] else row[1] | lower}) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro by_unit_text(sql) %}{{ return('cast(' ~ sql ~ ' as text)') }}{% endmacro %}
{% macro by_unit_quote(name) %}{{ return('"' ~ name | replace('"', '""') ~ '"') }}{% endmacro %}
{% macro by_unit_literal(text) %}{{ return("'" ~ text | string | replace("'", "''") ~ "'") }}{% endmacro %}
{% macro by_unit_digest(value) %}{{ return(local_md5(tojson(value, sort_keys=true))) }}{% endmacro %}
{% macro by_unit_log(message) %}{% do log('refresh_by_unit: ' ~ this.identifier ~ ': ' ~ message, info=true) %}{{ return('') }}{% endmacro %}
{% macro by_unit_fail(reason) %}{% do exceptions.raise_compiler_error(model.name ~ ' is refreshed by unit, so ' ~ reason ~ '.') %}{% endmacro %}


{# ---- Warehouses. Where by_unit_can_refresh is false, only by_unit_replace_table is needed. ------------------------------- #}

{% macro default__by_unit_can_refresh() %}{{ return(false) }}{% endmacro %}
{% macro redshift__by_unit_can_refresh() %}{{ return(false) }}{% endmacro %}

{# Snowflake, BigQuery and Databricks write CREATE OR REPLACE here. #}
{% macro default__by_unit_replace_table(table, sql) %}
    {% do run_query(get_create_table_as_sql(false, table, sql)) %}
{% endmacro %}


{% macro duckdb__by_unit_can_refresh() %}{{ return(true) }}{% endmacro %}

{# DuckDB has no grants to hide from. #}
{% macro duckdb__by_unit_schema(relation) %}{{ return(relation.schema) }}{% endmacro %}

{% macro duckdb__by_unit_begin(state, inputs) %}
    {% call statement() %}{{ 'begin; ' if adapter.disable_transactions() }}select 1{% endcall %}
    {% if state.schema != this.schema %}{% do run_query('create schema if not exists ' ~ state.place) %}{% endif %}
{% endmacro %}

{% macro duckdb__by_unit_end() %}
    {% if adapter.disable_transactions() %}{% do run_query('commit') %}{% endif %}
{% endmacro %}

{% macro duckdb__by_unit_session() %}
    {{ return(run_query("select concat_ws(' ', current_setting('TimeZone'), current_setting('default_collation'), current_setting('default_null_order'))")[0][0]) }}
{% endmacro %}

{% macro duckdb__by_unit_list(state) %}
    select table_name from duckdb_tables()
    where database_name = {{ by_unit_literal(state.database) }} and lower(schema_name) = lower({{ by_unit_literal(state.schema) }})
      and starts_with(table_name, '{{ state.name }}')
{% endmacro %}

{% macro duckdb__by_unit_columns(relation) %}{{ return(by_unit_describe('describe select * from ' ~ relation)) }}{% endmacro %}
{% macro duckdb__by_unit_create(name, sql) %}{% do run_query('create table ' ~ name ~ ' as ' ~ sql) %}{% endmacro %}
{% macro duckdb__by_unit_temporary(name, sql) %}{% do run_query('create temporary table ' ~ name ~ ' as ' ~ sql) %}{% endmacro %}
{% macro duckdb__by_unit_same(a, b, same_types) %}{{ return(a ~ ' is not distinct from ' ~ b) }}{% endmacro %}
{% macro duckdb__by_unit_row_mark(columns) %}{{ return(duckdb__by_unit_row_hash(columns)) }}{% endmacro %}

{# DuckDB's hash is made for hash tables. Alone, it confuses near-equal strings, wide numbers, and values swapped between rows. #}
{% macro duckdb__by_unit_row_hash(columns) %}
    {% set parts = [] %}
    {% for column in columns %}
        {% for types, template in [
            ('(boolean|u?(tinyint|smallint|integer|bigint)|float|double|date|time|timestamp(_[mn]?s| with time zone)?)$', '{x}'),
            ('(varchar|json)$', "{x}, '....' || {x}"),
            ('decimal\\([\\d, ]+\\)$', '{x}, -({x})'),
            ('hugeint$', '{x}, ({x}) & 18446744073709551615'),
            ('', "{x}, cast({x} as varchar), '....' || cast({x} as varchar)"),
        ] if modules.re.match(types, column.type) %}
            {% do parts.append(template | replace('{x}', column.sql)) if loop.first %}
        {% endfor %}
    {% endfor %}
    {{ return('cast(hash(hash(' ~ parts | join(', ') ~ ')) >> 4 as bigint)') }}
{% endmacro %}

{% macro duckdb__by_unit_replace_table(table, sql) %}
    {% do run_query('drop table ' ~ table) %}
    {% do run_query(get_create_table_as_sql(false, table, sql)) %}
{% endmacro %}


{% macro postgres__by_unit_can_refresh() %}{{ return(true) }}{% endmacro %}

{# The state holds keys, which may be personal. A schema of its own keeps it out of `grant select on all tables in schema`. #}
{% macro postgres__by_unit_schema(relation) %}
    {% set own = relation.schema[:54] ~ '_by_unit' %}
    {% set usable = run_query(
        "select coalesce((select has_schema_privilege(oid, 'create') from pg_namespace where nspname = " ~ by_unit_literal(own) ~ "), has_database_privilege(current_database(), 'create'))"
    )[0][0] %}
    {{ return(own if usable else relation.schema) }}
{% endmacro %}

{#
    The snapshot is taken by the first query after the locks. Until then a second run waits its turn, and an input
    that is being swapped or truncated, which would look empty from an older snapshot, finishes first.
#}
{% macro postgres__by_unit_begin(state, inputs) %}
    {% if not run_query('select 1 from pg_namespace where nspname = ' ~ by_unit_literal(state.schema)) | length %}
        {% do run_query("select pg_advisory_xact_lock(hashtext('refresh_by_unit')); create schema if not exists " ~ by_unit_quote(state.schema)) %}
    {% endif %}
    {% set locks = [] %}
    {% for name in [this] + inputs %}
        {% do locks.append('(' ~ loop.index ~ ', ' ~ by_unit_literal(name) ~ ", '" ~ ('exclusive' if loop.first else 'access share') ~ "')") %}
    {% endfor %}
    {% set lockable = run_query(
        'select name, mode from (values ' ~ locks | join(', ') ~ ') as wanted (place, name, mode) join pg_class on oid = to_regclass(name)'
        ~ " where (relkind in ('r', 'p') or relkind = 'v' and place > 1) and has_table_privilege(oid, 'select') order by place"
    ) if not (flags.EMPTY or invocation_args_dict.get('sample')) else [] %}
    {% call statement() %}
        commit;
        begin isolation level repeatable read;
        {% for name, mode in lockable %}lock table {{ name }} in {{ mode }} mode;
        {% endfor %}
    {% endcall %}
{% endmacro %}

{% macro postgres__by_unit_end() %}{% endmacro %}

{% macro postgres__by_unit_session() %}
    {{ return(run_query("select concat_ws(' ', current_setting('TimeZone'), current_setting('DateStyle'), current_setting('search_path'))")[0][0]) }}
{% endmacro %}

{% macro postgres__by_unit_list(state) %}
    select tablename from pg_tables where schemaname = {{ by_unit_literal(state.schema) }} and starts_with(tablename, '{{ state.name }}')
{% endmacro %}

{% macro postgres__by_unit_columns(relation) %}
    {{ return(by_unit_describe(
        'select attname, format_type(atttypid, atttypmod) from pg_attribute where attrelid = cast(' ~ by_unit_literal(relation) ~ ' as regclass)'
        ~ ' and attnum > 0 and not attisdropped order by attnum'
    )) }}
{% endmacro %}

{# Default privileges may have granted the new table to others. #}
{% macro postgres__by_unit_create(name, sql) %}
    {% do run_query('create table ' ~ name ~ ' as ' ~ sql ~ '; analyze ' ~ name) %}
    {% for row in run_query(
        "select distinct case grantee when 0 then 'public' else quote_ident(pg_get_userbyid(grantee)) end from pg_class, aclexplode(relacl)"
        ~ ' where oid = cast(' ~ by_unit_literal(name) ~ ' as regclass) and grantee <> relowner'
    ) %}
        {% do run_query('revoke all on ' ~ name ~ ' from ' ~ row[0]) %}
    {% endfor %}
{% endmacro %}

{% macro postgres__by_unit_temporary(name, sql) %}
    {% do run_query('create temporary table ' ~ name ~ ' as ' ~ sql ~ '; analyze ' ~ name) %}
{% endmacro %}

{# Arrays count NULLs as equal too, and unlike IS NOT DISTINCT FROM they can be joined by hash. #}
{% macro postgres__by_unit_same(a, b, same_types) %}
    {{ return('array[{0}] = array[{1}] and ({0} is null) = ({1} is null)'.format(a, b) if same_types else a ~ ' is not distinct from ' ~ b) }}
{% endmacro %}

{# Each row carries the id of the transaction that wrote it, which is far cheaper to read than its values. #}
{% macro postgres__by_unit_row_mark(columns) %}{{ return('cast(cast(xmin as text) as bigint)') }}{% endmacro %}

{# Postgres's own hashes of numbers and times have only 32 bits, so the row's text is hashed. #}
{% macro postgres__by_unit_row_hash(columns) %}
    {% set parts = [] %}
    {% for column in columns %}
        {% do parts.append('float8send(' ~ column.sql ~ ')' if column.type in ['double precision', 'real'] else column.sql) %}
    {% endfor %}
    {{ return('(hashtextextended(cast(row(' ~ parts | join(', ') ~ ') as text), 0) & 1152921504606846975)') }}
{% endmacro %}

{# Readers keep the old table until the new one is whole. Redshift inherits this. #}
{% macro postgres__by_unit_replace_table(table, sql) %}
    {% set new, old = make_intermediate_relation(table), make_backup_relation(table, 'table') %}
    {% call statement() %}{{ get_create_table_as_sql(false, new, sql) }}{% endcall %}
    {% do adapter.rename_relation(table, old) %}
    {% do adapter.rename_relation(new, table) %}
    {% do adapter.drop_relation(old) %}
{% endmacro %}
