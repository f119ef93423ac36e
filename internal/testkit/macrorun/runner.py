"""Runs the macro file on DuckDB, with a stand-in for dbt's context. Reads and writes one JSON value a line.

The first line gives the macro file and the guard. Each later one is a case, and is answered with its outcome.
"""
import hashlib
import json
import re
import sys
import time
import uuid
from collections import Counter
from datetime import datetime, timezone
from types import SimpleNamespace

import duckdb
import jinja2

MODEL_ID = "model.shop.mart"


class Returned(Exception):
    """How dbt's return() leaves a macro."""


def give_back(value):
    raise Returned(value)


def fail(message):
    raise RuntimeError(message)


class Relation(SimpleNamespace):
    is_table = True

    def __str__(self):
        return f'"{self.database}"."{self.schema}"."{self.identifier}"'

    def incorporate(self, **_):
        return self


class Config(dict):
    def __call__(self, **_):
        return ""


class Dbt:
    """As much of dbt as one incremental model needs."""

    def __init__(self, setup):
        environment = self.environment = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
        # As in dbt, a macro reaches another through the context, where its return() is caught.
        declaration = re.compile(r"(\{%-?\s*macro\s+)(\w+)")
        self.file = environment.from_string(declaration.sub(r"\1dbt_macro__\2", setup["file"]))
        self.macros = {name: self.macro(name) for _, name in declaration.findall(setup["file"])}
        self.raw_code = setup["opening"] + "{{ model_sql }}\n" + setup["closing"]
        self.guarded = environment.from_string(self.raw_code)
        self.pre_hook, self.post_hook = ({"sql": setup[key], "transaction": True} for key in ("pre_hook", "post_hook"))
        self.hooks = [environment.from_string(hook["sql"]) for hook in (self.pre_hook, self.post_hook)]
        self.connection = self.module = self.statement = None

    def macro(self, name):
        def call(*args, **kwargs):
            try:
                return getattr(self.module, "dbt_macro__" + name)(*args, **kwargs)
            except Returned as returned:
                return returned.args[0]

        return call

    def query(self, sql):
        self.statement = str(sql)
        return self.connection.execute(self.statement).fetchall()

    def call_statement(self, *_, caller, **__):
        self.query(caller())
        return ""

    def context(self, case, this, exists, log):
        nodes, sources, relations = {}, {}, {}
        for table in [each for table in case["inputs"] for each in [table, *table.get("reads", [])]]:
            resource, package, *path = table["id"].split(".")
            relations[path[-1]] = table["relation"]
            (sources if resource == "source" else nodes)[table["id"]] = {
                "name": path[-1], "source_name": path[0], "package_name": package, "resource_type": resource,
                "relation_name": table["relation"], "config": {"materialized": "view" if "jinja" in table else "table"},
                "raw_code": table.get("jinja"), "depends_on": {"nodes": [read["id"] for read in table.get("reads", [])]},
            }
        config = Config(
            materialized="incremental", incremental_strategy="append", contract={"enforced": False}, meta={"refresh_by_unit": case["plan"]}
        )
        model = {
            "name": this.identifier, "unique_id": MODEL_ID, "resource_type": "model", "config": dict(config), "columns": {},
            "raw_code": self.raw_code, "depends_on": {"nodes": [table["id"] for table in case["inputs"]]},
        }
        context = dict(
            self.macros, this=this, model=model, config=config, execute=True, graph={"nodes": nodes, "sources": sources},
            pre_hooks=[self.pre_hook], post_hooks=[self.post_hook], invocation_id=str(uuid.uuid4()), invocation_args_dict={},
            run_started_at=datetime.now(timezone.utc),
            flags=SimpleNamespace(WHICH="run", EMPTY=False), target=SimpleNamespace(type="duckdb"), modules=SimpleNamespace(re=re),
            exceptions=SimpleNamespace(raise_compiler_error=fail),
            adapter=SimpleNamespace(
                dispatch=lambda name, *_: self.macros.get("duckdb__" + name) or self.macros["default__" + name],
                disable_transactions=lambda: False,
            ),
            ref=lambda *path, **_: relations[path[-1]], source=lambda _, name: relations[name],
            var=lambda _, default=None: default, log=lambda message, **_: log.append(message),
            local_md5=lambda text: hashlib.md5(text.encode()).hexdigest(), tojson=json.dumps,
            run_query=self.query, statement=self.call_statement, create_indexes=lambda _: "",
            get_create_table_as_sql=lambda _, table, sql: f"create table {table} as ({sql}\n)",
            load_cached_relation=lambda _: this if exists else None, should_full_refresh=lambda: False,
            is_incremental=lambda: exists and model["config"]["materialized"] == "incremental",
            render=lambda text: self.environment.from_string(text).render(context), **{"return": give_back},
        )
        context["context"] = context
        return context

    def run(self, case, this, exists):
        """Does what `dbt run` does, and returns the log."""
        log = []
        context = self.context(case, this, exists, log)
        self.module = self.file.make_module(context)
        sql = context["model"]["compiled_code"] = inline(case["ephemerals"], self.guarded.render(context, model_sql=case["sql"]))
        self.query("begin")
        self.hooks[0].render(context)
        # Later runs would append what the guard lets through, which is nothing.
        if not exists:
            self.query(f"create table {this} as ({sql}\n)")
        self.hooks[1].render(context)
        self.query("commit")
        return "\n".join(log)


def inline(ephemerals, sql):
    if not ephemerals:
        return sql
    rest = sql.lstrip()
    return "with " + ",\n".join(ephemerals) + (", " + rest[5:] if rest.startswith("with ") else "\n" + rest)


def rebuild_after_each_load(dbt, case):
    dbt.query("begin")
    try:
        return [Counter(dbt.query(";".join([*load, inline(case["ephemerals"], case["sql"])]))) for load in case["loads"]]
    finally:
        dbt.query("rollback")


def play(dbt, case):
    """Runs the model after each load, until it differs from a rebuild."""
    try:
        rebuilds = rebuild_after_each_load(dbt, case)
    except duckdb.Error as error:
        return {"refused": str(error)}
    if all(rebuilt == rebuilds[0] for rebuilt in rebuilds):
        return {"unchanged": True}

    this = Relation(database=case["database"], schema=case["schema"], identifier="mart")
    runs = []
    for number, (load, rebuilt) in enumerate(zip(case["loads"], rebuilds)):
        dbt.query(";".join(load))
        try:
            log = dbt.run(case, this, exists=number > 0)
        except (duckdb.Error, jinja2.TemplateError, RuntimeError) as error:
            return {"runs": runs, "failed": f"{error}\n{' '.join(dbt.statement.split())}"}
        kept = Counter(dbt.query(f"select * from {this}"))
        runs.append({"log": log, "missing": spell(rebuilt - kept), "extra": spell(kept - rebuilt)})
        if kept != rebuilt:
            break
    return {"runs": runs}


def spell(rows):
    return [" | ".join(map(str, row)) for row in rows.elements()]


def main():
    dbt = Dbt(json.loads(sys.stdin.readline()))
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    for line in sys.stdin:
        case, started = json.loads(line), time.process_time()
        with database.cursor() as dbt.connection:
            dbt.query(f"drop schema if exists {case['schema']} cascade; create schema {case['schema']}")
            outcome = play(dbt, case)
        print(json.dumps(dict(outcome, cpu=int((time.process_time() - started) * 1e9))), flush=True)


if __name__ == "__main__":
    main()
