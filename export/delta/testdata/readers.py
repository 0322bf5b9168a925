# Follows expected.py. Prints the differences that delta-rs and Polars find.

import polars
import pyarrow
import pyarrow.compute
from deltalake import DeltaTable


def read_delta_rs(path, version, column, value):
    dataset = DeltaTable(path, version=version).to_pyarrow_dataset()
    if column is None:
        return dataset.to_table().to_pylist()
    field = pyarrow.compute.field(column)
    condition = field.is_null() if value is None else field == pyarrow.scalar(value, dataset.schema.field(column).type)
    return dataset.to_table(["id"], filter=condition).to_pylist()


def read_polars(path, version, column, value):
    frame = polars.scan_delta(path, version=version)
    if column is not None:
        field, literal = polars.col(column), polars.lit(value, frame.collect_schema()[column])
        frame = frame.filter(field.is_null() if value is None else field == literal).select("id")
    return frame.collect().to_dicts()


check_reader(read_delta_rs)
check_reader(read_polars)

# The statistics and partition values must also exclude files.
for table in "types", "partitioned":
    dataset = DeltaTable(get_path(table)).to_pyarrow_dataset()
    for column in "int64", "price", "day", "zoned", "text":
        value = pyarrow.scalar(TYPES[column][1], dataset.schema.field(column).type)
        files = list(dataset.get_fragments(pyarrow.compute.field(column) == value))
        if len(files) != 1:
            print(f"{table}: a filter on {column} selects {len(files)} files")

if len(list(DeltaTable(get_path("history")).history())) != 13:
    print("history: expected 13 commits")
