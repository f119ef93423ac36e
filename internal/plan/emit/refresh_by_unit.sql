{#
    refresh_by_unit, version 1. Written by incrementalize. Do not edit it: `incrementalize patch` brings upgrades.

    Keeps an incremental model equal to a full rebuild, while recomputing only the units (orders, days, ...) whose
    inputs changed. A run is one transaction on one snapshot, so a run that dies has changed nothing:

        detect    checksum each input by key, and compare with the checksums that the last run stored
        route     follow the changed keys to the units that they touch
        narrow    give the model's own SQL only the input rows that those units need
        replace   delete the units, insert their new rows, and store the new checksums

    Whenever that could be wrong, the run is a full build instead, and the log says why.

    A model's plan is in its meta.refresh_by_unit:

        unit      the output columns whose rows can be recomputed alone, one value at a time
        part      if set, only this CTE is refreshed by unit, in the state. Each run makes the table from it
        views     views that are looked through, to save their work, each with a hash of the SQL that was planned
        pins      hashes of the SQL that the plan is right for, taken together with the plan itself
        watch     an entry for each way in which an input reaches the result:
            input     a model, seed, snapshot or source.table
            key       SQL over the input that gives a row's unit. If it is empty, any change rebuilds the table
            unit      a second unit, for an input that is paired with the others by ranges, as a date spine is
            through   or the key is not the unit, but is joined to the SQL in `equals`, over this earlier watch
            nulls     how that join treats NULLs, if not as = does: they 'match', or match 'anything', as in NOT IN
            columns   what the model reads of the input; '*' and the default are all that it has
            stamp     a column that is trusted to move when its row changes, so that the row's text need not be read
            clock     comparisons with the clock. A row counts as changed when one of them turns
            read      which mention of the input in the compiled SQL this is, if not the first
            name      what `through` calls this watch, if not its input
            alias     the name by which the SQL refers to a mention that has no alias of its own
            lacks     names that the SQL would read in another way if the input had such columns
            layout    a hash of the input's column names, where the SQL depends on their positions

    Vars:
        refresh_by_unit            false makes every run a full build
        refresh_by_unit_schema     where the state lives
        refresh_by_unit_min_rows   from this size (1000), a table is rebuilt when most of its rows would be replaced
        refresh_by_unit_catch      false fails a run on Postgres whose SQL fails on narrowed inputs, in place of a full build

    `dbt run-operation refresh_by_unit_forget --args '{name: my_model}'` drops a model's state.
#}


{# ---- What a model calls ----------------------------------------------------------------------------------------- #}

{# True when the pre-hook writes the rows. The model's own query must then yield none, or dbt would add them too. #}
{% macro refreshed_by_hook() %}
    {% if not by_unit_applies() %}{{ return(false) }}{% endif %}
    {% set harmless = 'merge' if target.type == 'bigquery' else 'append' %}
    {% if not (by_unit_calls(pre_hooks, 'refresh_by_unit') and by_unit_calls(post_hooks, 'refresh_by_unit_seal')) %}
        {% do by_unit_fail('its config needs both the pre_hook refresh_by_unit() and the post_hook refresh_by_unit_seal()') %}
    {% elif config.get('incremental_strategy') != harmless %}
        {% do by_unit_fail("its incremental_strategy must stay '" ~ harmless ~ "', which leaves the hook's rows alone") %}
    {% endif %}
    {% do by_unit_pose_as_table() %}
    {{ return(flags.WHICH in ['run', 'build', 'retry'] and by_unit_table_stays()) }}
{% endmacro %}

{# The pre-hook. #}
{% macro refresh_by_unit() %}
    {% if not by_unit_applies() %}{{ return('') }}{% endif %}
    {% do by_unit_pose_as_table() %}
    {% set query = by_unit_query() %}
    {% if by_unit_table_stays() and not query.guarded %}
        {% do by_unit_fail('all of its SQL must lie between the two blocks that call refreshed_by_hook(), or each run would add every row again') %}
    {% elif not by_unit_dialect() %}
        {% do adapter.dispatch('by_unit_rebuild')(this.incorporate(type='table'), query.sql) if query.guarded %}
        {{ return(by_unit_log('full build, since this file cannot refresh by unit on ' ~ target.type)) }}
    {% endif %}

    {% set state = by_unit_state(this) %}
    {% set plan = by_unit_plan(query, state) %}
    {% do adapter.dispatch('by_unit_begin')(state, plan.relations or []) %}
    {% do run_query(config.get('sql_header')) if config.get('sql_header') %}
    {% set unusable = plan.unusable or by_unit_inspect(plan) %}

    {% if not query.guarded %}
        {# dbt builds the table next, from this snapshot. Another hook that gets in between could change either. #}
        {% set alone = by_unit_calls(pre_hooks[-1:], 'refresh_by_unit') and by_unit_calls(post_hooks[:1], 'refresh_by_unit_seal') %}
        {% do by_unit_reset(state, plan if alone and not unusable else none) %}
        {{ return(by_unit_log('full build, since ' ~ (unusable or 'dbt is making the table anew'))) }}
    {% endif %}

    {% set distrust = unusable or by_unit_distrust(state, plan) %}
    {% do by_unit_reset(state, none if unusable else plan) if distrust %}
    {% set reason = distrust or by_unit_refresh(plan, state) %}
    {% do by_unit_make_part(plan) if reason and not distrust and plan.rest %}
    {% if reason or plan.rest %}
        {% do adapter.dispatch('by_unit_rebuild')(this.incorporate(type='table'), (none if unusable else plan.rest) or query.sql) %}
    {% endif %}
    {% if reason %}
        {% do by_unit_seal_new(state) if not unusable %}
        {% do by_unit_log('full build, since ' ~ reason) %}
    {% endif %}
    {{ return('') }}
{% endmacro %}

{# The post-hook. It ties the state to a table that dbt has just made, and commits where dbt would not. #}
{% macro refresh_by_unit_seal() %}
    {% if not (by_unit_applies() and by_unit_dialect()) %}{{ return('') }}{% endif %}
    {% if not by_unit_unguard(model.compiled_code).guarded %}
        {% set state = by_unit_state(this) %}
        {% do by_unit_seal_new(state) if by_unit_stored(state) %}
    {% endif %}
    {% do run_query('commit') if by_unit_dialect().autocommit %}
    {{ return('') }}
{% endmacro %}

{% macro refresh_by_unit_forget(name, version=none) %}
    {% if by_unit_dialect() %}
        {% do run_query('begin') %}
        {% do by_unit_reset(by_unit_state(ref(name, v=version)), none) %}
        {% do run_query('commit') %}
    {% endif %}
{% endmacro %}

{# False while dbt parses or clones, in a unit test, and on a target where the model is a view or a table. #}
{% macro by_unit_applies() %}
    {{ return(execute and flags.WHICH != 'clone' and model.resource_type == 'model' and config.get('materialized') == 'incremental') }}
{% endmacro %}

{# True when dbt will add to the table, and not make it anew. #}
{% macro by_unit_table_stays() %}
    {% set old = load_cached_relation(this) %}
    {{ return(old is not none and old.type not in ['view', 'materialized_view', 'streaming_table'] and not should_full_refresh()) }}
{% endmacro %}

{# The SQL must describe the whole table, so is_incremental() stays false in the model and in its macros. #}
{% macro by_unit_pose_as_table() %}
    {% do model.config.update({'materialized': 'table'}) %}
    {% do by_unit_fail('it needs a version of dbt that lets it switch is_incremental() off') if is_incremental() %}
{% endmacro %}


{# ---- The model's SQL, and whether the plan still fits it -------------------------------------------------------- #}

{#
    sql is the model's real query. ctes (its ephemeral parents) and body are the same without comments, and with
    <<node id>> for each input, so they read alike on every target. inputs gives the relation that dbt wrote for each.
#}
{% macro by_unit_query() %}
    {% set query = by_unit_unguard(model.compiled_code) %}
    {% if query.guarded and '{%' in modules.re.split('[{]%[^%]*refreshed_by_hook', model.raw_code)[0] %}
        {# Jinja above the guard ran before is_incremental() was switched off. #}
        {% set again = by_unit_unguard(render(model.raw_code)) %}
        {% do query.update(guarded=again.guarded, body=again.body) %}
    {% endif %}

    {% set inputs = {} %}
    {% set ctes, body = by_unit_abstract(query.ctes, model, inputs), by_unit_abstract(query.body, model, inputs) %}
    {{ return({
        'guarded': query.guarded, 'inputs': inputs, 'ctes': ctes, 'body': body,
        'sql': by_unit_join(query.ctes, query.body) if ctes | trim else query.body,
    }) }}
{% endmacro %}

{% macro by_unit_join(ctes, body) %}{{ ctes }} select * from ({{ body }}
) as model_query{% endmacro %}

{# Puts <<node id>> for each of a node's inputs, and notes their names. These follow --defer and a custom ref(). #}
{% macro by_unit_abstract(sql, node, inputs) %}
    {% set bare = namespace(sql=by_unit_uncomment(sql)) %}
    {% for id in by_unit_parents(node) | unique(true) | sort(case_sensitive=true) %}
        {% set mention = '<<' ~ id ~ '>>' %}
        {% for name in by_unit_spellings(id) if inputs.get(mention, name) == name %}
            {% set whole = modules.re.sub('^(\\w)', '\\\\b\\1', modules.re.escape(name)) ~ ('\\b' if modules.re.match('\\w', name[-1]) else '') %}
            {% do inputs.update({mention: name}) if modules.re.search(whole, bare.sql) %}
            {% set bare.sql = modules.re.sub(whole, mention, bare.sql) %}
        {% endfor %}
    {% endfor %}
    {{ return(bare.sql) }}
{% endmacro %}

{% macro by_unit_concrete(text, inputs) -%}
    {% for piece in modules.re.split('(<<[^<>]+>>)', text) %}{{ inputs.get(piece, piece) }}{% endfor %}
{%- endmacro %}

{# dbt joins ephemeral parents to a query's own WITH by a comma, but cannot when the guard is in the way. Build stamps count as one. #}
{% macro by_unit_hash_sql(text) %}
    {% set alike = {"'" ~ invocation_id ~ "'": '?', "'" ~ run_started_at ~ "'": '?', run_started_at.strftime("'%Y-%m-%d %H:%M:%S'"): '?'} %}
    {% set tokens %}{% for token in by_unit_tokens(text) %}{{ ',' if token | lower == 'with' else alike.get(token, token) }} {% endfor %}{% endset %}
    {{ return(local_md5(tokens | trim)) }}
{% endmacro %}

{# Only the queries of ephemeral parents may stand outside the guard. #}
{% macro by_unit_unguard(sql) %}
    {% set guard = 'select\\s+refreshed_by_hook\\.\\*\\s+from\\s*\\((.*)\\)\\s*as\\s+refreshed_by_hook\\s+where\\s+false' %}
    {% set found = modules.re.search('(?is)^(.*?)' ~ guard ~ '(.*)$', sql) %}
    {% set ctes, body, after = found.groups() if found else ['', sql, ''] %}
    {% set whole = not by_unit_tokens(after) and modules.re.match('(?is)(with __dbt__cte__.*\\))?$', by_unit_tokens(ctes) | join(' ')) %}
    {{ return({'guarded': true if found and whole else false, 'ctes': ctes, 'body': body}) }}
{% endmacro %}

{# Group 1 is a token. A comment matches with no group. From a dollar quote or a nested comment on, all is one token. #}
{% macro by_unit_token_pattern() -%}
    (?s)--[^\r\n]*|/\*(?:[^*/]|\*+[^*/]|/+[^*/])*\*+/|(/\*.*|\$[A-Za-z0-9_]*\$.*|[eE]'(?:[^'\\]|\\.|'')*'|(?:'[^']*')+|(?:"[^"]*")+|[A-Za-z0-9_]+|[^ \t\r\n])
{%- endmacro %}

{% macro by_unit_tokens(sql) %}
    {{ return(modules.re.findall(by_unit_token_pattern(), sql | trim) | select | list) }}
{% endmacro %}

{% macro by_unit_uncomment(sql) -%}
    {% for piece in modules.re.split(by_unit_token_pattern(), sql) %}{{ ' ' if piece is none else piece }}{% endfor %}
{%- endmacro %}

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
    {% if id in model.depends_on.nodes %}
        {% set own = source(node.source_name, node.name) if id in graph.sources else ref(node.package_name, node.name, v=node.get('version')) %}
    {% endif %}
    {{ return([own | default('') | string, node.relation_name, (node.get('defer_relation') or {}).get('relation_name')] | select | unique(true) | list) }}
{% endmacro %}

{#
    The plan, tied to this run's relations. `text` makes `table`, which is the model's own or its part's. For a part,
    `rest` makes the model's. Or else `unusable` says why the plan cannot be followed.
#}
{% macro by_unit_plan(query, state) %}
    {% set written = (config.get('meta') or {}).get('refresh_by_unit') or {} %}
    {% set pinned = [written.get('unit'), written.get('watch'), written.get('part', ''), written.get('views', [])] %}
    {% set pin = local_md5(by_unit_hash_sql(query.ctes ~ ' ' ~ query.body) ~ tojson(pinned, sort_keys=true))[:16] %}
    {% if var('refresh_by_unit', true) | string | lower == 'false' %}
        {{ return({'unusable': 'the var refresh_by_unit is false'}) }}
    {% elif flags.EMPTY or invocation_args_dict.get('sample') %}
        {{ return({'unusable': '--empty or --sample hides rows of its inputs'}) }}
    {% elif pin not in written.get('pins', []) %}
        {{ return({'unusable': by_unit_stale('its SQL is not the SQL that was planned')}) }}
    {% endif %}

    {% set plan = {'pin': pin, 'inputs': query.inputs, 'table': this, 'text': by_unit_join(query.ctes, query.body), 'views': []} %}
    {% if written.part %}
        {% set before, own, after = by_unit_cut(query.body, written.part) %}
        {% do plan.update(table=state.path ~ '_part', text=by_unit_join(query.ctes, before ~ own ~ ') select * from ' ~ written.part)) %}
        {% do plan.update(rest=by_unit_concrete(by_unit_join(query.ctes, before ~ 'select * from ' ~ plan.table ~ after), query.inputs)) %}
    {% endif %}
    {% for view in written.views if not by_unit_look_through(plan, view) %}
        {{ return({'unusable': by_unit_stale('the view ' ~ view.input ~ ' is not as it was planned')}) }}
    {% endfor %}

    {% set watches = [] %}
    {% for entry in written.watch %}
        {# A table that the SQL names by hand stands for itself. #}
        {% set watch = dict(entry, unit=entry.get('unit', written.unit), number=loop.index, relation=entry.input, mention=entry.input, stored=entry.key | list, links=[]) %}
        {% set mention = by_unit_mention(entry.input, plan.inputs) %}
        {% do watch.update(relation=plan.inputs[mention], mention=mention) if mention %}
        {# A watch also stores what later watches are joined to, so that their changes can be followed back through it. #}
        {% for parent in watches if parent.get('name', parent.input) == entry.get('through') %}
            {% do watch.update(parent=parent.number) %}
            {% for sql in entry.equals %}
                {% do parent.stored.append(sql) if sql not in parent.stored %}
                {% do watch.links.append('kept.by_unit_' ~ (parent.stored.index(sql) + 1)) %}
            {% endfor %}
        {% endfor %}
        {% do watches.append(watch) %}
    {% endfor %}
    {% set relations = (plan.views + watches) | map(attribute='relation') | unique(true) | list %}
    {{ return(dict(plan, watches=watches, relations=relations)) }}
{% endmacro %}

{% macro by_unit_mention(input, inputs) %}
    {% for mention in inputs if ('.' ~ mention[2:-2]).endswith('.' ~ input) %}{{ return(mention) }}{% endfor %}
    {{ return(none) }}
{% endmacro %}

{# The SQL before the query of one of its CTEs, that query, and the SQL after it. #}
{% macro by_unit_cut(sql, name) %}
    {% set at = namespace(depth=0, named=false, before=none) %}
    {% for token in modules.re.compile(by_unit_token_pattern()).finditer(sql) %}
        {% set at.depth = at.depth + {'(': 1, ')': -1}.get(token[0], 0) %}
        {% set at.named = at.named or at.depth == 0 and token[0] == name %}
        {% if at.named and at.depth == 1 and not at.before %}
            {% set at.before = token.end() %}
        {% elif at.before and at.depth == 0 %}
            {{ return([sql[:at.before], sql[at.before:token.start()], sql[token.start():]]) }}
        {% endif %}
    {% endfor %}
{% endmacro %}

{# Puts a view's own SQL in its place, if that is still what was planned. dbt's graph has only its Jinja. #}
{% macro by_unit_look_through(plan, view) %}
    {% set mention = by_unit_mention(view.input, plan.inputs) %}
    {% set node = graph.nodes[mention[2:-2]] %}
    {% if node.config.materialized != 'view' %}{{ return(false) }}{% endif %}
    {# dbt's ref() would refuse the view's parents, which are not this model's. #}
    {% set own_ref = context['ref'] %}
    {% do context.update(ref=by_unit_ref) %}
    {% set sql = render(node.raw_code) %}
    {% do context.update(ref=own_ref) %}

    {% set text = by_unit_abstract(sql, node, plan.inputs) %}
    {% set name = 'by_unit_view_' ~ (plan.views | length + 1) %}
    {% do plan.views.append({'node': node, 'relation': plan.inputs[mention], 'sql': by_unit_concrete(text, plan.inputs)}) %}
    {% do plan.update(text=by_unit_join('with ' ~ name ~ ' as (' ~ text ~ '\n)', plan.text | replace(mention, name))) %}
    {{ return(by_unit_hash_sql(text)[:8] == view.pin) }}
{% endmacro %}

{% macro by_unit_ref(package, name=none, v=none, version=none) %}
    {% for node in graph.nodes.values() | selectattr('name', 'eq', name or package) | selectattr('relation_name') %}
        {{ return(this.incorporate(path={'database': node.database, 'schema': node.schema, 'identifier': node.alias})) }}
    {% endfor %}
{% endmacro %}

{# A rebuild would read the view as the warehouse has it. The warehouse rewrites what it stores, so it must do the comparing. #}
{% macro by_unit_is_deployed(view) %}
    {% set deployed = run_query(by_unit_dialect().definition.format(by_unit_literal(view.relation))) | map('first') | list %}
    {% if not deployed %}{{ return(false) }}{% endif %}
    {% for id in view.node.depends_on.nodes if id in graph.nodes and not load_cached_relation(by_unit_ref(graph.nodes[id].name)) %}{{ return(false) }}{% endfor %}
    {% do run_query('create temporary view by_unit_view as (' ~ view.sql ~ '\n)') %}
    {% set planned = run_query(by_unit_dialect().definition.format("'by_unit_view'")) | map('first') | list %}
    {% do run_query('drop view by_unit_view') %}
    {{ return(deployed == planned) }}
{% endmacro %}

{# Finds each watch's columns, and the facts that a state must have been made for. Or says why the plan no longer fits. #}
{% macro by_unit_inspect(plan) %}
    {% if by_unit_dialect().undeletable %}
        {% set names = by_unit_literal(this), by_unit_literal(this.schema), by_unit_literal(this.identifier) %}
        {% for row in run_query(by_unit_dialect().undeletable.format(*names)) %}{{ return(row[0]) }}{% endfor %}
    {% endif %}
    {% for view in plan.views if not by_unit_is_deployed(view) %}
        {{ return('the view ' ~ view.node.name ~ ' in the warehouse was not built by this login from this code') }}
    {% endfor %}

    {% set inputs = [] %}
    {% for watch in plan.watches %}
        {% set columns, wanted = by_unit_columns(watch.relation), watch.get('columns', ['*']) | map('lower') | list %}
        {% set present = columns | map(attribute='name') | list %}
        {% for sql in watch.stored if modules.re.match('[a-z_][a-z0-9_]*$', sql) %}{% do wanted.append(sql) %}{% endfor %}
        {% do wanted.append(watch.stamp | lower) if watch.stamp %}
        {% for name in wanted if name not in present + ['*'] %}
            {{ return(by_unit_stale(watch.input ~ ' no longer has the column ' ~ name)) }}
        {% endfor %}
        {% if watch.get('lacks', []) | select('in', present) | list or watch.get('layout') not in [none, local_md5(present | join(','))[:8]] %}
            {{ return(by_unit_stale('the columns of ' ~ watch.input ~ ' have changed what the SQL means')) }}
        {% endif %}
        {% do watch.update(hashed=columns | selectattr('name', 'in', present if '*' in wanted else wanted) | list) %}
        {# Every mark of a table that dbt rebuilds has moved by the next run. #}
        {% set rebuilt = watch.mention[2:-2] in graph.nodes and graph.nodes[watch.mention[2:-2]].config.materialized == 'table' %}
        {% do watch.update(marked=columns[0].marked and not rebuilt and not watch.hashed | rejectattr('marked') | list) %}
        {% do inputs.append([watch.relation, watch.marked] + by_unit_each('{0[sql]} {0[type]} {0[traits]}', watch.hashed)) %}
        {% do watch.update(hashed=by_unit_unvouched(watch)) if watch.stamp %}
    {% endfor %}

    {% set settings = [model.get('constraints'), run_query(by_unit_dialect().session)[0][0]] %}
    {% for name, value in model.config | dictsort if name not in ['meta', 'tags', 'docs', 'full_refresh'] %}
        {% do settings.append([name, value]) %}
    {% endfor %}
    {% for column in model.columns.values() if config.get('contract').enforced %}
        {% do settings.append([column.name, column.data_type, column.constraints]) %}
    {% endfor %}
    {% do plan.update(facts={
        'the version of its state': '1', 'its SQL': plan.pin,
        'its config': by_unit_digest(settings), 'an input or its columns': by_unit_digest(inputs),
    }) %}
    {{ return(none) }}
{% endmacro %}

{# A stamp vouches only for text, which is what is slow to read. Loaders set some flags without moving it. #}
{% macro by_unit_unvouched(watch) %}
    {% set columns, keys = [], (watch.stored + [watch.stamp]) | join(' ') | lower %}
    {% for column in watch.hashed if column.name in keys or not modules.re.match('varchar|char|text|json', column.type) %}
        {% do columns.append(column) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{# ---- The state -------------------------------------------------------------------------------------------------- #}

{#
    by_unit__<model>__<hash> lists facts: what the state was made for, and what the last run left behind.
    by_unit__<model>__<hash>_<n> holds a count and a checksum for each key of the nth watch.
    by_unit__<model>__<hash>_part holds the rows of the plan's part, if it has one.
#}
{% macro by_unit_state(relation) %}
    {% set schema = var('refresh_by_unit_schema', none) or adapter.dispatch('by_unit_schema')(relation) %}
    {% set owner = modules.re.sub('[^a-z0-9]', '_', relation.identifier | lower)[:36] %}
    {% set name = 'by_unit__' ~ owner ~ '__' ~ local_md5(relation.schema ~ '.' ~ relation.identifier)[:8] %}
    {% set place = by_unit_quote(relation.database) ~ '.' ~ by_unit_quote(schema) %}
    {{ return({'database': relation.database, 'schema': schema, 'place': place, 'name': name, 'path': place ~ '.' ~ name}) }}
{% endmacro %}

{# The state's tables that exist, with the facts first. #}
{% macro by_unit_stored(state) %}
    {% set sql %}
        select table_name from information_schema.tables
        where lower(table_catalog) = lower({{ by_unit_literal(state.database) }})
            and lower(table_schema) = lower({{ by_unit_literal(state.schema) }}) and starts_with(table_name, '{{ state.name }}')
    {% endset %}
    {{ return(by_unit_each('{1}.{0}', run_query(sql) | map('first') | sort, state.place)) }}
{% endmacro %}

{# Drops the state. Given a plan, it starts a new one, which goes with a full build and counts for nothing until sealed. #}
{% macro by_unit_reset(state, plan) %}
    {% for table in by_unit_stored(state) %}{% do run_query('drop table ' ~ table) %}{% endfor %}
    {% if plan %}
        {% set create = adapter.dispatch('by_unit_create') %}
        {% do create(state.path, "select cast('' as text) as fact, cast('' as text) as was where false") %}
        {% do by_unit_note(state, plan.facts) %}
        {% for watch in plan.watches %}
            {% do create(state.path ~ '_' ~ watch.number, by_unit_checksums(watch) ~ (' order by by_unit_bucket' if by_unit_dialect().index else '')) %}
            {% do run_query(by_unit_dialect().index.format(state.path ~ '_' ~ watch.number)) if by_unit_dialect().index %}
        {% endfor %}
        {% do by_unit_make_part(plan) if plan.rest %}
    {% endif %}
{% endmacro %}

{% macro by_unit_make_part(plan) %}
    {% do run_query('drop table if exists ' ~ plan.table) %}
    {% do adapter.dispatch('by_unit_create')(plan.table, by_unit_concrete(plan.text, plan.inputs)) %}
{% endmacro %}

{% macro by_unit_seal_new(state) %}
    {% set part = state.path ~ '_part' %}
    {% set table = part if part in by_unit_stored(state) else this %}
    {# Indexes and constraints keep a table from being altered, and another hook may write to any column. #}
    {% set plain = not (config.get('indexes') or config.get('contract').enforced) and (pre_hooks + post_hooks) | length == 2 %}
    {% if by_unit_dialect().brand and (plain or table is string) and run_query('select count(*) from ' ~ table)[0][0] >= 10000 %}
        {% do run_query(by_unit_dialect().brand.format(table, by_unit_columns(table)[0].sql, 'by_unit ' ~ invocation_id)) %}
    {% endif %}
    {% set columns = by_unit_columns(table) %}
    {% set measured = by_unit_measure(table, columns) %}
    {% do by_unit_seal(state, [columns, measured.rows, measured.sum]) %}
{% endmacro %}

{# Two runs cannot both rewrite these rows, so only one of them commits. #}
{% macro by_unit_seal(state, table) %}
    {% set sums = by_unit_state_sum(by_unit_stored(state)) %}
    {% do by_unit_note(state, {'the run': invocation_id, 'the table': by_unit_digest(table), 'its state': sums}) %}
{% endmacro %}

{% macro by_unit_note(state, facts) %}
    {% do run_query('delete from ' ~ state.path ~ " where fact in ('" ~ facts | join("', '") ~ "')") %}
    {% do run_query('insert into ' ~ state.path ~ ' values ' ~ by_unit_each("('{0[0]}', '{0[1]}')", facts.items()) | join(', ')) %}
{% endmacro %}

{# Why the state says nothing about this model, or none if it does. #}
{% macro by_unit_distrust(state, plan) %}
    {% set stored, was = by_unit_stored(state), {} %}
    {% if stored != ([state.path] + by_unit_each('{1}_{n}', plan.watches, state.path) + ([plan.table] if plan.rest else [])) | sort %}
        {{ return('it has no state, or only part of one') }}
    {% endif %}
    {% for row in run_query('select fact, was from ' ~ state.path) %}{% do was.update({row[0]: row[1]}) %}{% endfor %}
    {% for fact, value in plan.facts.items() if was.get(fact) != value %}{{ return(fact ~ ' changed') }}{% endfor %}
    {% do state.update(table=was.get('the table')) %}
    {{ return('something else wrote to its state' if was.get('its state') != by_unit_state_sum(stored) else none) }}
{% endmacro %}

{% macro by_unit_state_sum(stored) %}
    {% set sums = by_unit_each("(select concat(count(*), ':', sum(by_unit_sum)) from {0})", stored[1:] | reject('eq', stored[0] ~ '_part')) %}
    {{ return(by_unit_digest(run_query('select ' ~ sums | join(" || ',' || "))[0][0])) }}
{% endmacro %}

{# A table's identity is what it holds, so a clone, another branch's build and a stray UPDATE show. But see `brand`. #}
{% macro by_unit_measure(table, columns, condition='true', pending=none) %}
    {% set marked, branded = columns[:1], 'by_unit' in columns[0].brand | string %}
    {% for column in columns[1:] if not (branded and modules.re.match(by_unit_dialect().slow, column.type)) %}{% do marked.append(column) %}{% endfor %}
    {% set sql %}
        {% set hit = 'by_unit_hit' if pending else 'cast(null as integer)' %}
        select count(*), cast(coalesce(sum(by_unit_mark), 0) as text), count({{ hit }}), cast(coalesce(sum(by_unit_mark * {{ hit }}), 0) as text)
        from (
            select *, {{ by_unit_dialect().row_mark.format(table=by_unit_literal(table), columns=marked | join(', ', attribute='sql'), ticks=0) }} as by_unit_mark
            from {{ table }} where {{ condition }}
        ) as marked
        {% if pending %}left join (select *, 1 as by_unit_hit from by_unit_pending) as wanted on {{ by_unit_same(pending.names, pending.nulls) }}{% endif %}
    {% endset %}
    {% set row = run_query(sql)[0] | map('int') | list %}
    {{ return({'rows': row[0], 'sum': row[1], 'pending_rows': row[2], 'pending_sum': row[3]}) }}
{% endmacro %}


{# ---- A refresh -------------------------------------------------------------------------------------------------- #}

{# Brings the state up to date, and the table too unless it returns a reason to rebuild. #}
{% macro by_unit_refresh(plan, state) %}
    {% set columns, changed = by_unit_columns(plan.table), by_unit_detect(plan.watches, state) %}
    {% set done = namespace(units=0, out=0, kept=none, reason=none) %}
    {% for watch in changed if watch.touched and not watch.key %}
        {% set done.reason = watch.input ~ ' changed, and any row may depend on it' %}
    {% endfor %}
    {% for unit, watches in plan.watches | groupby('unit') if not done.reason %}
        {# DuckDB calls a second column of one name name_1, so the first may be one that a * has brought. #}
        {% set names, unsure = columns | map(attribute='name') | list, [] %}
        {% for name in unit | map('lower') if name not in names or name ~ '_1' in names %}{% do unsure.append(name) %}{% endfor %}
        {% set touched = watches | selectattr('touched') | list and not unsure %}
        {% do by_unit_replace(plan, watches, columns, by_unit_route(watches, state, columns) if touched else none, state, done) %}
        {% do run_query('drop table by_unit_pending') if touched %}
        {% set done.reason = done.reason or unsure and by_unit_stale('it has no one column named ' ~ unsure[0]) %}
    {% endfor %}

    {% for watch in plan.watches %}
        {% set kept, fresh = state.path ~ '_' ~ watch.number, 'by_unit_changed_' ~ watch.number %}
        {% if watch in changed %}
            {% set keys = by_unit_each('kept.by_unit_{n}', watch.stored) + ['kept.by_unit_bucket'] %}
            {% do run_query('delete from {0} as kept using {1} where {2} and kept.by_unit_bucket {3}'.format(
                kept, by_unit_wanted(fresh, keys), by_unit_same(keys, 'match'), by_unit_dialect().among.format('select by_unit_bucket from ' ~ fresh))) %}
            {% do run_query('insert into {0} select {1}, by_unit_rows, by_unit_sum, by_unit_mark from {2} where by_unit_rows > 0'.format(kept, by_unit_keys(watch), fresh)) %}
        {% endif %}
        {% do run_query('drop table ' ~ fresh) %}
    {% endfor %}
    {% if done.reason %}{{ return(done.reason) }}{% endif %}

    {% set new = by_unit_measure(plan.table, columns, by_unit_dialect().just_written) if done.units else {'rows': 0, 'sum': 0} %}
    {% do by_unit_seal(state, [columns, done.kept.rows + new.rows, done.kept.sum + new.sum]) if changed %}
    {% do by_unit_log('refreshed {} units: {} rows out, {} in, {} in all'.format(done.units, done.out, new.rows, done.kept.rows + new.rows)) %}
    {{ return(none) }}
{% endmacro %}

{# Replaces any pending units, unless it finds a reason to rebuild. `done` gathers what came of it, and which old rows are kept. #}
{% macro by_unit_replace(plan, watches, columns, pending, state, done) %}
    {% set old = by_unit_measure(plan.table, columns, 'not (' ~ by_unit_dialect().just_written ~ ')' if done.units else 'true', pending) %}
    {% if not done.kept and by_unit_digest([columns, old.rows, old.sum]) != state.table %}
        {% set done.reason = 'something else wrote to the table' %}
    {% elif old.pending_rows * 2 > old.rows and old.rows >= var('refresh_by_unit_min_rows', 1000) %}
        {% set done.reason = 'that is cheaper than replacing ' ~ old.pending_rows ~ ' of its ' ~ old.rows ~ ' rows' %}
    {% elif pending.units %}
        {% set names = columns | join(', ', attribute='sql') %}
        {% do run_query('delete from {0} using by_unit_pending as wanted where {1}{2}'.format(
            plan.table, by_unit_same(pending.names, pending.nulls), by_unit_bounds(pending.names, pending))) %}
        {% set insert = 'insert into ' ~ plan.table ~ ' (' ~ names ~ ') ' ~ by_unit_narrow(plan, watches, pending, names) %}
        {% set attempt = var('refresh_by_unit_catch', true) and by_unit_dialect().attempt %}
        {% set result = run_query(attempt.format(insert) if attempt else insert) %}
        {% set done.reason = 'its SQL failed on narrowed inputs, with the code ' ~ result[0][0] if attempt and result[0][0] else none %}
        {% set done.units = done.units + pending.units %}{% set done.out = done.out + old.pending_rows %}
    {% endif %}
    {% set done.kept = {'rows': old.rows - old.pending_rows, 'sum': old.sum - old.pending_sum} %}
{% endmacro %}

{% macro by_unit_keys(watch) %}{{ by_unit_each('by_unit_{n}, ', watch.stored) | join }}by_unit_bucket{% endmacro %}

{# Each row of an input, as its state would hold it. Keys fall into 65,536 buckets. A mark stands in for a hash that costs more. #}
{% macro by_unit_rows(watch) %}
    {% set dialect, keys, ticks = by_unit_dialect(), by_unit_each('by_unit_{n}', watch.stored), [] %}
    {% for sql in watch.clock %}{% do ticks.append({'sql': '(' ~ sql ~ ')', 'type': 'boolean'}) %}{% endfor %}
    select {{ by_unit_each('{0}, ', keys) | join }}{{ by_unit_bucket(watch, keys) }} as by_unit_bucket,
        1 as by_unit_rows, by_unit_sum, by_unit_mark
    from (
        select {{ by_unit_each('{0} as by_unit_{n}, ', watch.stored) | join }}
            {{ by_unit_row_hash(watch.hashed + ticks) }} as by_unit_sum,
            {{ dialect.row_mark.format(table=by_unit_literal(watch.relation), ticks=by_unit_row_hash(ticks)) if watch.marked else 0 }} as by_unit_mark
        from {{ watch.relation }}
    ) as hashed
{% endmacro %}

{# Any function of the keys will do. An integer need not be spelled as text, and neighbours that share a bucket sum faster. #}
{% macro by_unit_bucket(watch, keys) %}
    {% set dialect, integers = by_unit_dialect(), [] %}
    {% for column in watch.hashed if dialect.integer_bucket and column.name in watch.stored and column.type in ['integer', 'bigint'] %}
        {% do integers.append(dialect.integer_bucket.format(keys[watch.stored.index(column.name)])) %}
    {% endfor %}
    {{ return('(' ~ integers[0] ~ ' & 65535)' if integers else dialect.bucket.format(keys | join(', ')) if keys else 0) }}
{% endmacro %}

{# Sums wrap around, so that they fit 64 bits. #}
{% macro by_unit_sum(value) %}cast(coalesce(sum({{ value }}), 0) {{ by_unit_dialect().wrap }} as bigint){% endmacro %}

{% macro by_unit_checksums(watch) %}
    select {{ by_unit_keys(watch) }}, count(*) as by_unit_rows, {{ by_unit_sum('by_unit_sum') }} as by_unit_sum, {{ by_unit_sum('by_unit_mark') }} as by_unit_mark
    from ({{ by_unit_rows(watch) }}) as now group by {{ by_unit_keys(watch) }}
{% endmacro %}

{% macro by_unit_row_hash(columns) %}
    {% set dialect, parts = by_unit_dialect(), [] %}
    {% for column in columns %}
        {% for types, template in dialect.hash_parts if modules.re.match(types, column.type) %}
            {% do parts.append(template.format(column.sql)) if loop.first %}
        {% endfor %}
    {% endfor %}
    {{ return(dialect.hash.format(parts | join(', ')) if parts else 0) }}
{% endmacro %}

{#
    Leaves each watch's changed keys, with their new checksums, in by_unit_changed_<n>. Returns the watches that have any.
    Buckets are compared first, and then the keys of those that moved. A key whose mark alone has moved touches no unit.
#}
{% macro by_unit_detect(watches, state) %}
    {% set changed = [] %}
    {% for watch in watches %}
        {% set name, kept = 'by_unit_changed_' ~ watch.number, state.path ~ '_' ~ watch.number %}
        {% set witness = 'by_unit_mark' if watch.marked else 'by_unit_sum' %}
        {% set touched = 'sum(by_unit_rows * side) <> 0 or ' ~ by_unit_sum('by_unit_sum * side') ~ ' <> 0' %}
        {% set sql %}
            with by_unit_now as {{ by_unit_dialect().reuse }} ({{ by_unit_rows(watch) }}),
            by_unit_moved as (
                select by_unit_bucket from (
                    select by_unit_bucket, by_unit_rows + {{ witness }} as total from by_unit_now
                    union all
                    select by_unit_bucket, -by_unit_rows - {{ witness }} from {{ kept }}
                ) as both_times
                group by by_unit_bucket having {{ by_unit_sum('total') }} <> 0
            )
            select {{ by_unit_keys(watch) }}, {{ touched }} as by_unit_touched
                {%- for total in ['by_unit_rows', 'by_unit_sum', 'by_unit_mark'] %}, {{ by_unit_sum('case side when 1 then ' ~ total ~ ' end') }} as {{ total }}{% endfor %}
            from (
                select *, 1 as side from by_unit_now where by_unit_bucket in (select * from by_unit_moved)
                union all
                select *, -1 from {{ kept }} where by_unit_bucket {{ by_unit_dialect().among.format('select * from by_unit_moved') }}
            ) as both_times
            group by {{ by_unit_keys(watch) }} having {{ touched }} or {{ by_unit_sum('by_unit_mark * side') }} <> 0
        {% endset %}
        {% do run_query(by_unit_dialect().temporary.format(name, sql)) %}
        {% set counts = run_query('select count(*), count(nullif(by_unit_touched, false)) from ' ~ name)[0] %}
        {% do watch.update(touched=counts[1]) %}
        {% do changed.append(watch) if counts[0] %}
    {% endfor %}
    {{ return(changed) }}
{% endmacro %}

{#
    Leaves the touched units in by_unit_pending. A joined input's keys are looked up in the state of the watch that it is
    joined to. The old state suffices: had that watch's rows changed too, they would mark their units by themselves.
#}
{% macro by_unit_route(watches, state, columns) %}
    {% set unit, roots, keys = [], [], by_unit_each('by_unit_{n}', watches[0].unit) %}
    {% for name in watches[0].unit %}{% do unit.append(columns | selectattr('name', 'eq', name | lower) | first) %}{% endfor %}
    {% for watch in watches if watch.key and not watch.parent %}
        {# A union or a contract may change a key's type on its way to the table. #}
        {% do watch.update(types=by_unit_columns('by_unit_changed_' ~ watch.number)) %}
        {% do roots.append('select ' ~ by_unit_cast(keys, watch.types, unit) | join(', ') ~ ' from touched_' ~ watch.number) %}
    {% endfor %}
    {% set sql %}
        with {% for watch in watches | selectattr('key') | reverse %}touched_{{ watch.number }} as (
            {% set key = by_unit_each('by_unit_{n}', watch.key) | join(', ') -%}
            select {{ key }} from by_unit_changed_{{ watch.number }} where by_unit_touched
            {%- for child in watches if child.parent == watch.number %}
            union all
            select {{ key }} from {{ state.path }}_{{ watch.number }} as kept
            {{ by_unit_only(child.links, 'touched_' ~ child.number, child.nulls) }}
            {%- endfor %}
        ){{ ',' if not loop.last }}
        {% endfor -%}
        select distinct * from ({{ roots | join(' union all ') }}) as units ({{ keys | join(', ') }})
    {% endset %}
    {% do run_query(by_unit_dialect().temporary.format('by_unit_pending', sql)) %}

    {# Bounds let the warehouse skip storage that holds no pending unit. They travel as text, which keeps every digit. #}
    {% set pending = {'unit': unit, 'names': unit | map(attribute='sql') | list, 'ranges': []} %}
    {% for column in unit %}
        {% set ordered = modules.re.match('(date|timestamp[a-z_ ()0-9]*|u?(tiny|small|big|huge)?int(eger)?)$', column.type) %}
        {% set ends = 'cast(min({0}) as text), cast(max({0}) as text)' if ordered else 'null, null' %}
        {% set row = run_query(('select count(*), count({0}), ' ~ ends ~ ' from by_unit_pending').format(keys[loop.index0]))[0] %}
        {% do pending.update(units=row[0] | int, nulls='match' if row[0] > row[1] else pending.get('nulls')) %}
        {% do pending.ranges.append({'type': column.type, 'has_null': row[0] > row[1], 'low': row[2], 'high': row[3]}) %}
    {% endfor %}
    {{ return(pending) }}
{% endmacro %}

{% macro by_unit_bounds(values, pending) %}
    {%- for range in pending.ranges %}{% set value = '(' ~ values[loop.index0] ~ ')' %}
        {%- if range.low %} and ({{ value }} between cast('{{ range.low }}' as {{ range.type }}) and cast('{{ range.high }}' as {{ range.type }})
            {{- ' or ' ~ value ~ ' is null' if range.has_null }}){% endif %}
    {%- endfor -%}
{% endmacro %}

{# The model's SQL over only the rows that the pending units need, and then only those units. #}
{% macro by_unit_narrow(plan, watches, pending, names) %}
    {% set ctes, sql, seen = [], [], [] %}
    {% for watch in watches if watch.key %}
        {% set key = watch.key if watch.parent else by_unit_cast(watch.key, watch.types, pending.unit) %}
        {% set joined = '(select {0} from by_unit_needed_{1})'.format(watch.equals | join(', '), watch.parent) %}
        {% set keys, nulls = (joined, watch.nulls) if watch.parent else ('by_unit_pending', pending.nulls) %}
        {% set only = by_unit_only(key, keys, nulls) ~ ('' if watch.parent else by_unit_bounds(key, pending)) %}
        {% do watch.update(needs=by_unit_among(key, keys, nulls)) %}
        {% do ctes.append('by_unit_needed_{0} as (select * from {1} {2})'.format(watch.number, watch.relation, only)) %}
    {% endfor %}

    {% set mentions = [] %}
    {% for mention in plan.inputs | list + plan.watches | map(attribute='mention') | list %}{% do mentions.append(modules.re.escape(mention)) %}{% endfor %}
    {% for piece in modules.re.split('(' ~ mentions | join('|') ~ ')', plan.text) %}
        {% set readers = [] %}
        {% do seen.append(piece) if loop.index is even %}
        {% for watch in watches if watch.mention == piece and watch.get('read', 1) == seen.count(piece) %}{% do readers.append(watch) %}{% endfor %}
        {% if readers and not readers | rejectattr('key') | list %}
            {# A mention that serves several watches keeps what any of them needs, and each row only once. #}
            {% set name, branches = 'by_unit_read_' ~ loop.index, [] %}
            {% for watch in readers %}
                {% set untaken = by_unit_each(' and not ({0})', readers[:loop.index0] | map(attribute='needs')) | join %}
                {% do branches.append('select * from by_unit_needed_' ~ watch.number ~ ' where true' ~ untaken) %}
            {% endfor %}
            {% do ctes.append(name ~ ' as (' ~ branches | join(' union all ') ~ ')') %}
            {% do sql.append(name ~ (' as ' ~ readers[0].alias if readers[0].alias else '')) %}
        {% else %}
            {% do sql.append(plan.inputs.get(piece, piece)) %}
        {% endif %}
    {% endfor %}

    {% set unit = by_unit_cast(pending.names, [] if config.get('contract').enforced else pending.unit, pending.unit) %}
    with {{ ctes | join(',\n') }}
    select {{ names }} from ({{ sql | join }}) as narrowed
    {# No bounds here: pushed below the model's own filters, they would compute the unit for rows on which that fails. #}
    {{ by_unit_only(unit, 'by_unit_pending', pending.nulls) }}
{% endmacro %}

{# SQL that is true when the values are those of a row of `keys`, by the warehouse's own =, with its casts and collations. #}
{% macro by_unit_among(values, keys, nulls) %}
    {% set wanted = by_unit_wanted(keys, values) %}
    {% if nulls == 'anything' %}
        {{ return('(({0}) in (select wanted.by_unit_1 from {1})) is not false'.format(values[0], wanted)) }}
    {% endif %}
    {{ return('exists (select 1 from ' ~ wanted ~ ' where ' ~ by_unit_same(values, nulls) ~ ')') }}
{% endmacro %}

{# The same as a WHERE clause, to which more may be added. #}
{% macro by_unit_only(values, keys, nulls) %}
    {% if by_unit_dialect().semi_join and nulls != 'anything' %}
        {{ return('semi join ' ~ by_unit_wanted(keys, values) ~ ' on ' ~ by_unit_same(values, nulls) ~ ' where true') }}
    {% endif %}
    {{ return('where ' ~ by_unit_among(values, keys, nulls)) }}
{% endmacro %}

{% macro by_unit_wanted(keys, values) %}{{ keys }} as wanted ({{ by_unit_each('by_unit_{n}', values) | join(', ') }}){% endmacro %}

{% macro by_unit_same(values, nulls) %}
    {% set same = (by_unit_dialect().same if nulls == 'match' else '{a} = {b}').format(a='wanted.by_unit_{n}', b='({0})') %}
    {{ return(by_unit_each(same, values) | join(' and ')) }}
{% endmacro %}


{# ---- Small things ----------------------------------------------------------------------------------------------- #}

{# Fills in a template for each item. {0} is the item, {n} its number, and {1} is `shared`. #}
{% macro by_unit_each(template, items, shared='') %}
    {% set filled = [] %}
    {% for item in items %}{% do filled.append(template.format(item, shared, n=loop.index)) %}{% endfor %}
    {{ return(filled) }}
{% endmacro %}

{# Casts each value to the wanted column's type, unless it has that already: a cast may cost it its collation. #}
{% macro by_unit_cast(values, had, wanted) %}
    {% set typed = [] %}
    {% for value in values %}
        {% set type = wanted[loop.index0].type %}
        {% do typed.append(value if had and had[loop.index0].type == type else 'cast(' ~ value ~ ' as ' ~ type ~ ')') %}
    {% endfor %}
    {{ return(typed) }}
{% endmacro %}

{% macro by_unit_columns(relation) %}
    {% set columns = [] %}
    {% for row in run_query(by_unit_dialect().columns.format(name=relation, literal=by_unit_literal(relation))) %}
        {% set type = row[1] if "'" in row[1] or '"' in row[1] else row[1] | lower %}
        {% do columns.append({'name': row[0] | lower, 'sql': by_unit_quote(row[0]), 'type': type, 'traits': row[2] | string, 'marked': row[3], 'brand': row[4]}) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro by_unit_calls(hooks, name) %}
    {{ return(modules.re.search('\\b' ~ name ~ '\\s*\\(', hooks | selectattr('transaction') | join(' ', attribute='sql')) is not none) }}
{% endmacro %}

{% macro by_unit_quote(name) %}"{{ name | replace('"', '""') }}"{% endmacro %}
{% macro by_unit_literal(text) %}'{{ text | replace("'", "''") }}'{% endmacro %}
{% macro by_unit_digest(value) %}{{ local_md5(tojson(value, sort_keys=true)) }}{% endmacro %}
{% macro by_unit_stale(reason) %}{{ reason }}. Run `incrementalize patch --select {{ model.name }}` to plan it again{% endmacro %}
{% macro by_unit_log(message) %}{% do log('refresh_by_unit: ' ~ this.identifier ~ ': ' ~ message, info=true) %}{% endmacro %}
{% macro by_unit_fail(reason) %}{% do exceptions.raise_compiler_error(model.name ~ ' is refreshed by unit, so ' ~ reason ~ '.') %}{% endmacro %}
{% macro by_unit_dialect() %}{{ return(adapter.dispatch('by_unit_sql')()) }}{% endmacro %}


{# ---- DuckDB ----------------------------------------------------------------------------------------------------- #}

{#
    hash           DuckDB's is made for hash tables. Alone, it confuses near-equal strings, wide numbers, and swapped values.
    slow, brand    128-bit numbers take longer to read than all other columns together, so a large table's identity leaves them
                   out if it bears our brand: a default that comes to NULL, and that no other build or copy would have.
    semi_join      EXISTS would gather the distinct keys of the larger side first.
    just_written   Until they are committed, rows are numbered from here.
#}
{% macro duckdb__by_unit_sql() %}
    {{ return({
        'hash': 'cast(hash(hash({0})) >> 4 as bigint)',
        'hash_parts': [
            ('(boolean|u?(tinyint|smallint|integer|bigint)|float|double|date|time|timestamp(_[mn]?s| with time zone)?)$', '{0}'),
            ('(varchar|json)$', "{0}, '....' || {0}"),
            ('decimal\\((\\d|1[0-8]),', '{0}'),
            ('decimal\\([\\d, ]+\\)$', '{0}, -({0})'),
            ('hugeint$', '{0}, ({0}) & 18446744073709551615'),
            ('', "{0}, cast({0} as varchar), '....' || cast({0} as varchar)"),
        ],
        'bucket': 'cast(hash({0}) >> 48 as usmallint)',
        'among': 'in ({0})',
        'slow': 'u?hugeint|decimal\\((19|[23]\\d),',
        'brand': "alter table {0} alter {1} set default nullif('{2}', '{2}')",
        'just_written': 'rowid >= 36028797018960000',
        'wrap': '& 1152921504606846975',
        'reuse': 'materialized',
        'semi_join': true,
        'row_mark': 'cast(hash(hash({columns})) >> 4 as bigint)',
        'same': '{a} is not distinct from {b}',
        'columns': 'select column_name, column_type, null, false, "default" from (describe select * from {name})',
        'definition': "select regexp_replace(sql, '^CREATE (TEMP[A-Z]* )?VIEW (\"[^\"]*\"|[^ \"])+ AS ', '') from duckdb_views()"
            ~ " where lower(replace({0}, '\"', '')) = lower(if(temporary, view_name, concat_ws('.', database_name, schema_name, view_name)))",
        'session': "select concat_ws(' ', current_setting('TimeZone'), current_setting('default_collation'), current_setting('default_null_order'))",
        'temporary': 'create temporary table {0} as {1}',
        'autocommit': adapter.disable_transactions(),
    }) }}
{% endmacro %}

{% macro duckdb__by_unit_begin(state, inputs) %}
    {% call statement() %}{{ 'begin; ' if adapter.disable_transactions() }}select 1{% endcall %}
    {# With this, buckets are summed in an array and not in a hash table. It lasts until dbt closes the model's connection. #}
    {% do run_query('set perfect_ht_threshold = 17') if not run_query("select current_setting('lock_configuration')")[0][0] %}
    {% do run_query('create schema if not exists ' ~ state.place) if inputs and state.schema != this.schema %}
{% endmacro %}

{# DuckDB has no grants to hide from. #}
{% macro duckdb__by_unit_schema(relation) %}{{ return(relation.schema) }}{% endmacro %}
{% macro duckdb__by_unit_create(name, sql) %}{% do run_query('create table ' ~ name ~ ' as ' ~ sql) %}{% endmacro %}

{% macro duckdb__by_unit_rebuild(table, sql) %}
    {% do run_query('drop table ' ~ table) %}
    {% do run_query(get_create_table_as_sql(false, table, sql)) %}
    {% do create_indexes(table) %}
{% endmacro %}


{# ---- Postgres --------------------------------------------------------------------------------------------------- #}

{#
    hash       Postgres's own hashes of numbers and times have only 32 bits, so the row's text is hashed.
    row_mark   Any write gives a row a new place, transaction or file, which are far cheaper to read than its values. So an
               input is `marked` if it is a plain heap table, and no type can be altered beneath its rows, as an enum can.
    among      An array makes the planner use the index, whatever it guesses of the subquery's size.
    temporary  Each parallel worker would sum every bucket, and sort them.
    same       Arrays count NULLs as equal too, and unlike IS NOT DISTINCT FROM they can be joined by hash.
               Each CASE only brings its side to the type that the two have in common.
    attempt    Narrowed inputs also give rows of other units, made from part of their data, and those may divide by zero.
               The block writes under a later transaction id than ours, and the snapshot shows nobody else's that is.
#}
{% macro postgres__by_unit_sql() %}
    {{ return({
        'hash': '(hashtextextended(cast(row({0}) as text), 0) & 1152921504606846975)',
        'hash_parts': [('(double precision|real)$', 'float8send({0})'), ('', '{0}')],
        'row_mark': '(hashtidextended(ctid, (cast(cast(xmin as text) as bigint) + (select cast(pg_relation_filenode({table}) as bigint) << 30)) # {ticks}) & 1152921504606846975)',
        'bucket': '(hashtext(concat({0}) collate "C") & 65535)',
        'integer_bucket': 'coalesce(hashint8({0} >> 3), 0)',
        'index': 'create index on {0} (by_unit_bucket)',
        'among': '= any(array({0}))',
        'just_written': 'age(xmin) <= 0',
        'attempt': 'do $by_unit$ begin execute $by_unit_sql${0}$by_unit_sql$; exception when data_exception or cardinality_violation then'
            ~ " perform set_config('by_unit.failed', sqlstate, true); end $by_unit$; select current_setting('by_unit.failed', true)",
        'undeletable': "select 'a foreign key refers to it' from pg_constraint where confrelid = to_regclass({0})"
            ~ " union all select 'a publication would refuse its deletes' from pg_publication where pubdelete"
            ~ ' and (puballtables or pubname in (select pubname from pg_publication_tables where schemaname = {1} and tablename = {2}))',
        'wrap': '% 1152921504606846976',
        'reuse': 'not materialized',
        'same': 'array[case when true then {a} else {b} end] = array[case when false then {a} else {b} end] and ({a} is null) = ({b} is null)',
        'columns': "select attname, format_type(atttypid, atttypmod), concat_ws(' ', cast(attcollation as regcollation), attnum),"
            ~ " relam = 2 and relkind = 'r' and not relhassubclass and has_table_privilege(attrelid, 'select') and atttypid < 16384 and attgenerated <> 'v', null"
            ~ ' from pg_attribute join pg_class on oid = attrelid where oid = cast({literal} as regclass) and attnum > 0 and not attisdropped order by attnum',
        'definition': "select pg_get_viewdef(oid) from pg_class where oid = to_regclass({0}) and relkind = 'v' and pg_get_userbyid(relowner) = current_user",
        'session': "select concat_ws(' ', current_setting('TimeZone'), current_setting('DateStyle'), current_setting('search_path'))",
        'temporary': 'set local max_parallel_workers_per_gather = 0; create temporary table {0} as {1}; analyze {0};'
            ~ ' set local max_parallel_workers_per_gather to default',
        'autocommit': target.get('autocommit'),
    }) }}
{% endmacro %}

{#
    The snapshot is taken by the first query after the locks. Until then a second run waits its turn, and an input
    that is being swapped or truncated, which would look empty from an older snapshot, finishes first.
#}
{% macro postgres__by_unit_begin(state, inputs) %}
    {% if inputs and not run_query('select 1 from pg_namespace where nspname = ' ~ by_unit_literal(state.schema)) | length %}
        {% do run_query("select pg_advisory_xact_lock(hashtext('refresh_by_unit')); create schema if not exists " ~ by_unit_quote(state.schema)) %}
    {% endif %}
    {% set lockable %}
        select name, case place when 1 then 'exclusive' else 'access share' end
        from unnest(array[{{ by_unit_literal(this) }}{% for name in inputs %}, {{ by_unit_literal(name) }}{% endfor %}]) with ordinality as wanted (name, place)
        join pg_class on oid = to_regclass(name)
        where (relkind in ('r', 'p') or relkind = 'v' and place > 1) and has_table_privilege(oid, 'select')
        order by place
    {% endset %}
    {% set locks = run_query(lockable) %}
    {# The sums of all buckets must fit in memory. #}
    {% set memory = run_query("select greatest(cast(setting as integer), 32768) from pg_settings where name = 'work_mem'")[0][0] %}
    {% call statement() %}
        commit;
        begin {{ 'isolation level repeatable read' if inputs }};
        {% for name, mode in locks %}lock table {{ name }} in {{ mode }} mode; {% endfor %}
        set local jit = off; {# It would take longer to compile these statements than to run them. #}
        set local work_mem = {{ memory }};
    {% endcall %}
{% endmacro %}

{# The state holds keys, which may be personal. A schema of its own keeps it out of `grant select on all tables in schema`. #}
{% macro postgres__by_unit_schema(relation) %}
    {% set own = modules.re.sub('[^ -~]', '_', relation.schema)[:54] ~ '_by_unit' %}
    {% set usable %}
        select coalesce(
            (select has_schema_privilege(oid, 'create') from pg_namespace where nspname = {{ by_unit_literal(own) }}),
            has_database_privilege(current_database(), 'create'))
    {% endset %}
    {{ return(own if run_query(usable)[0][0] else relation.schema) }}
{% endmacro %}

{# Default privileges may have granted the new table to others. #}
{% macro postgres__by_unit_create(name, sql) %}
    {% do run_query('create table {0} as {1}; analyze {0}'.format(name, sql)) %}
    {% set others %}
        select distinct case grantee when 0 then 'public' else quote_ident(pg_get_userbyid(grantee)) end
        from pg_class, aclexplode(relacl) where oid = cast({{ by_unit_literal(name) }} as regclass) and grantee <> relowner
    {% endset %}
    {% for row in run_query(others) %}{% do run_query('revoke all on ' ~ name ~ ' from ' ~ row[0]) %}{% endfor %}
{% endmacro %}

{# Readers keep the old table until the new one is whole. Redshift inherits this, and there the drop commits. #}
{% macro postgres__by_unit_rebuild(table, sql) %}
    {% set new, old = make_intermediate_relation(table), make_backup_relation(table, 'table') %}
    {% call statement() %}{{ get_create_table_as_sql(false, new, sql) }}{% endcall %}
    {% do create_indexes(new) %}
    {% do apply_grants(new, config.get('grants'), should_revoke=false) %}
    {% do adapter.rename_relation(table, old) %}
    {% do adapter.rename_relation(new, table) %}
    {% do adapter.drop_relation(old) %}
{% endmacro %}


{# ---- Other warehouses: every run is a full build, made as the adapter makes a table ----------------------------- #}

{% macro default__by_unit_sql() %}{{ return(none) }}{% endmacro %}
{% macro redshift__by_unit_sql() %}{{ return(none) }}{% endmacro %}

{% macro default__by_unit_rebuild(table, sql) %}
    {% call statement() %}{{ get_create_table_as_sql(false, table, sql) }}{% endcall %}
{% endmacro %}

{% macro snowflake__by_unit_rebuild(table, sql) %}
    {% set new = table.incorporate(table_format=adapter.build_catalog_relation(config.model).table_format) %}
    {% do adapter.drop_relation(load_cached_relation(table)) if new.needs_to_drop(load_cached_relation(table)) %}
    {% do default__by_unit_rebuild(new, sql) %}
{% endmacro %}

{% macro bigquery__by_unit_rebuild(table, sql) %}
    {% set partitions = adapter.parse_partition_by(config.get('partition_by')) %}
    {% do adapter.drop_relation(table) if not adapter.is_replaceable(table, partitions, config.get('cluster_by')) %}
    {% call statement() %}{{ bq_create_table_as(partitions, false, table, sql) }}{% endcall %}
{% endmacro %}

{% macro databricks__by_unit_rebuild(table, sql) %}
    {% set old = load_relation_with_metadata(table) %}
    {% do adapter.drop_relation(old) if old.is_shallow_clone or not old.is_delta or adapter.resolve_file_format(config) != 'delta' %}
    {% if adapter.behavior.use_materialization_v2.no_warn %}
        {% set staged = make_intermediate_relation(table) %}
        {% call statement() %}{{ get_create_intermediate_table(staged, sql, 'sql') }}{% endcall %}
        {% do create_table_at(table, staged, sql) %}
    {% else %}
        {% do default__by_unit_rebuild(table, sql) %}
        {% do persist_constraints(table, model) %}
    {% endif %}
{% endmacro %}
