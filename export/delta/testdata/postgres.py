"""Prints the types and values of the table in types.sql, and what its last version changed."""

import json
import sys

import polars
from deltalake import DeltaTable


def describe_columns(table):
    rows = table.to_pyarrow_table().to_pylist()
    assert polars.read_delta(table).to_dicts() == rows
    for field in json.loads(table.schema().to_json())["fields"]:
        name, kind = field["name"], field["type"]
        type_name = kind if isinstance(kind, str) else f"array<{kind['elementType']}>"
        yield f"{name} {type_name}: {json.dumps([row[name] for row in rows], default=str, ensure_ascii=False)}"


print(*describe_columns(DeltaTable(sys.argv[1], version=0)), sep="\n")
latest = DeltaTable(sys.argv[1])
print("version", latest.version(), *(line for line in describe_columns(latest) if line.startswith("unconstrained")))
