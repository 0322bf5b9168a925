# Follows expected.py.

import duckdb
import polars
import pyarrow
import pyarrow.dataset

ARROW_TYPES = {
    "string": pyarrow.string(),
    "boolean": pyarrow.bool_(),
    "bigint": pyarrow.int64(),
    "date": pyarrow.date32(),
    "timestamp_ntz": pyarrow.timestamp("us"),
    "timestamp": pyarrow.timestamp("us", "UTC"),
}


def read_duckdb(directory, column, type_name):
    sql_type = {"timestamp_ntz": "timestamp", "timestamp": "timestamptz"}.get(type_name, type_name)
    query = f"""SELECT id, "{column}" FROM read_parquet(?, hive_types = {{'{column}': '{sql_type}'}})"""
    return duckdb.execute(query, [directory + "/**/*.parquet"]).fetchall()


def read_pyarrow(directory, column, type_name):
    partitioning = pyarrow.dataset.partitioning(pyarrow.schema({column: ARROW_TYPES[type_name]}), flavor="hive")
    rows = pyarrow.dataset.dataset(directory, partitioning=partitioning).to_table().to_pylist()
    return [(row["id"], row[column]) for row in rows]


def read_polars(directory, column, type_name):
    schema = polars.Schema(pyarrow.schema({column: ARROW_TYPES[type_name]}))
    return polars.read_parquet(directory, hive_partitioning=True, hive_schema=schema).select("id", column).rows()


duckdb.execute("SET TimeZone = 'Asia/Tokyo'")
check_reader(read_duckdb, {})
# These two decode a value before they compare it with the name for NULL.
check_reader(read_pyarrow, {"reserved": [None, "null", None]})
check_reader(read_polars, {"reserved": [None, "null", None]})
