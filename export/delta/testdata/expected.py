"""The rows of the tables that tables_test.go writes, and the checks that every reader must pass."""

import struct
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

ROOT = sys.argv[1]

TYPES = {
    "flag": (False, True),
    "int16": (-(2**15), 2**15 - 1),
    "int32": (-(2**31), 2**31 - 1),
    "int64": (-(2**63) + 1, 2**63 - 1),
    "uint64": (Decimal(0), Decimal(2**64 - 1)),
    "float32": (struct.unpack("f", struct.pack("f", -0.1))[0], 16777216.0),
    "float64": (-0.1, 1e300),
    "price": (Decimal("-0.10"), Decimal("9999.99")),
    "precise": (Decimal("-1234567890123456789012345678.0123456789"), Decimal("0.0000000001")),
    "wide": ("-1", "9" * 50),
    "day": (date(1900, 1, 1), date(2027, 1, 6)),
    "local": (datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2027, 1, 6, 12, 0, 0, 1)),
    "zoned": (datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), datetime(2027, 1, 6, 12, 0, 0, 123456, UTC)),
    "text": ("é" + "a" * 40, 'z"\\\U0001f600'),
    "bytes": (b"\x00", b"\xff\x01"),
    "uuid": ("00000000-0000-0000-0000-000000000000", "abababab-abab-abab-abab-abababababab"),
    "clock": ("00:00:00.000001", "24:00:00"),
    "period": ("00:00:00.000001", "1 year 2 mons"),
    "json": ('{"a": 1}', "[]"),
    "list": ([], [1, None]),
}
PARTITIONED = TYPES | {
    "bytes": ("\\x00", "\\xff01"),
    "list": ("{}", "{1,NULL}"),
    "zoned_year": (1969, 2027),
    "zoned_month": ("1969-12", "2027-01"),
    "zoned_day": (date(1969, 12, 31), date(2027, 1, 6)),
}
UNBOUNDED = {
    "number": (1.0, float("inf"), 2.0, float("nan"), 3.0),
    "text": ("a", "\U0010ffff" * 40, "b", "b" * 5000, ""),
}
PRICE = "unit price,;{}()\t="
NAMES = ["NULL", "a/b", "..", "100%", "%41", "a b+c", "größe 日本", "a#b?c:d", "__HIVE_DEFAULT_PARTITION__", None]


def get_path(table):
    return f"{ROOT}/{table}/t"


def build_rows(columns):
    """Transposes columns, and appends a row of NULLs."""
    rows = [*zip(*columns.values()), [None] * len(columns)]
    return [{"id": str(index)} | dict(zip(columns, row)) for index, row in enumerate(rows)]


def build_history(version):
    added = {"local": datetime(2000, 1, 1)} if version >= 4 else {}
    return [
        {"id": "0", "version": "kept", "group": None} | added,
        {"id": "1", "version": str(version), "group": "a b"} | added,
    ]


def list_cases():
    """Yields a table, a version or None, its rows, and the columns to filter on."""
    yield "types", None, build_rows(TYPES), TYPES
    yield "partitioned", None, build_rows(PARTITIONED), PARTITIONED
    yield "empty", None, [], []
    constants = {f"c{index}": "x" for index in range(30)}
    yield "unbounded", None, [row | constants for row in build_rows(UNBOUNDED)], [*UNBOUNDED, "c29"]
    names = [
        {"id": str(index), "ID_2": "x", PRICE: str(index), "Id_3": value, "a.b": "y", "k=1": "z"}
        for index, value in enumerate(NAMES)
    ]
    yield "names", None, names, ["Id_3", "a.b"]
    for version in 0, 4, 9, 10:
        yield "history", version, build_history(version), []
    yield "history", None, build_history(12), []
    yield "expired", None, build_history(12), ["version", "group"]
    appended = [{"id": 1, "dropped": "x", "added": None}, {"id": 2, "dropped": None, "added": "y"}]
    yield "appended", None, appended, ["added"]


def format_rows(rows):
    """Returns text that also distinguishes the values' types and the columns' order."""

    def format_value(value):
        if isinstance(value, Decimal):
            return f"Decimal({value:.10f})"
        return f"datetime({value.isoformat()})" if isinstance(value, datetime) else repr(value)

    return sorted(", ".join(f"{name}={format_value(value)}" for name, value in row.items()) for row in rows)


def check_rows(label, expected, read, *arguments):
    """Prints a line if read(*arguments) fails or returns other rows."""
    try:
        actual = format_rows(read(*arguments))
    except BaseException as error:  # a Rust panic is not an Exception
        actual = repr(error)
    if actual != format_rows(expected):
        print(f"{label}: actual {actual!s:.900}, expected {format_rows(expected)!s:.900}")


def check_reader(read, max_value_count=None):
    """Checks read(path, version, column, value), which returns all rows or the IDs of those with that value."""
    for table, version, rows, columns in list_cases():
        label = f"{read.__name__}: {table}, version {version}"
        check_rows(label, rows, read, get_path(table), version, None, None)
        for column in columns:
            values = [row[column] for row in rows if row[column] == row[column]]
            for value in [value for value in values if not isinstance(value, list)][:max_value_count]:
                expected = [{"id": row["id"]} for row in rows if row[column] == value]
                check_rows(f"{label}, {column} = {value!r:.50}", expected, read, get_path(table), version, column, value)


