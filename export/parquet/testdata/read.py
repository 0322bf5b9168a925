"""Reads Parquet files with pyarrow and DuckDB, checks that the two agree and that
the statistics are correct, and prints the types, and the rows of rows.py as JSON."""
import json, os, sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

exec(open("testdata/rows.py").read())


def is_long_bound(bound):
    return len(bound.encode() if isinstance(bound, str) else bound) > 256 if isinstance(bound, (str, bytes)) else False


def check_statistics(chunk, column):
    statistics, name = chunk.statistics, chunk.path_in_schema
    if pa.types.is_list(column.type):
        column = column.combine_chunks().flatten()
    else:
        assert statistics.null_count == column.null_count, name
    values = column.cast(get_storage_type(column.type)).drop_null().to_pylist()
    if not values or any(value != value for value in values):
        assert not statistics.has_min_max, name
        return
    expected = min(values), max(values)
    if any(is_long_bound(bound) for bound in expected):
        assert not statistics.has_min_max, name
        return
    is_raw = pa.types.is_temporal(column.type) or statistics.logical_type.type == "UUID"
    actual = (statistics.min_raw, statistics.max_raw) if is_raw else (statistics.min, statistics.max)
    if statistics.logical_type.type == "JSON":
        actual = tuple(bound.decode() if isinstance(bound, bytes) else bound for bound in actual)
    assert actual == expected, (name, actual, expected)


connection = duckdb.connect(config={"arrow_lossless_conversion": True})
for path in sys.argv[1:]:
    file = pq.ParquetFile(path, page_checksum_verification=True)
    for group_index in range(file.num_row_groups):
        for column_index, column in enumerate(file.read_row_group(group_index).columns):
            check_statistics(file.metadata.row_group(group_index).column(column_index), column)
    rows = get_rows(file.read())
    assert rows == get_rows(connection.read_parquet(path).to_arrow_table()), "DuckDB differs: " + path
    print("#", os.path.basename(path), ", ".join(f"{field.name} {field.type}" for field in file.schema_arrow))
    for row in rows:
        print(json.dumps(row, ensure_ascii=False))
