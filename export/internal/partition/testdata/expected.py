"""The partition values of the tables that readers_test.go writes."""

import sys
from datetime import UTC, date, datetime

LOCAL = [datetime(2026, 12, 31, 22, 30), datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2027, 1, 6, 12, 0, 0, 500000)]
TEXTS = [None, "NULL", "nil", "a/b", "a\\b", ".", "..", ".a", "a.b", "_a", "100%", "%41"]
TEXTS += [" a b ", "a+b", "a=b", "a:b*?[c]{d}#", "a\n\t\"'", "größe 日本 😀", "007"]

# Each table has a partition column, its type and the value in each row.
TABLES = {
    "text": ("k", "string", TEXTS),
    "reserved": ("k", "string", ["__HIVE_DEFAULT_PARTITION__", "null", None]),
    "empty": ("k", "string", ["", "a", None]),
    "name": ("größe (cm)", "string", ["a"]),
    "bool": ("k", "boolean", [True, False, None]),
    "integer": ("k", "bigint", [-5, 2**62, None]),
    "date": ("k", "date", [date(1900, 1, 1), date(2027, 1, 6), None]),
    "local": ("k", "timestamp_ntz", [*LOCAL, None]),
    "zoned": ("k", "timestamp", [*(value.replace(tzinfo=UTC) for value in LOCAL), None]),
    "year": ("k_year", "bigint", [2026, 1969, 2027, None]),
    "month": ("k_month", "string", ["2026-12", "1969-12", "2027-01", None]),
    "day": ("k_day", "date", [*(value.date() for value in LOCAL), None]),
}


def check_reader(read, limitations):
    """Prints each table for which read(directory, column, type) returns other pairs of ID and value.

    limitations has the result for each table that the reader cannot read exactly: its values or "error".
    """
    for operation in "export", "sync":
        for table, (column, type_name, values) in TABLES.items():
            expected, message = limitations.get(table, values), ""
            try:
                rows = read(f"{sys.argv[1]}/{operation}/{table}/t", column, type_name)
                actual = [value for _, value in sorted(rows, key=lambda row: int(row[0]))]
            except Exception as error:
                actual, message = "error", repr(error)[:400]
            if actual != expected:
                print(f"{read.__name__}: {operation} {table}: actual {actual} {message}, expected {expected}")


