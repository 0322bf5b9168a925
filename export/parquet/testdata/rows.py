"""Converts an Arrow table to rows that compare exactly.

A float is its bits, a date or time is its count from the Unix epoch, a decimal
is its text, and bytes and UUIDs are hexadecimal."""
import math, struct

import pyarrow as pa


def get_storage_type(arrow_type):
    if pa.types.is_list(arrow_type):
        return pa.list_(get_storage_type(arrow_type.value_type))
    if pa.types.is_temporal(arrow_type):
        return pa.int32() if arrow_type.bit_width == 32 else pa.int64()
    return arrow_type.storage_type if isinstance(arrow_type, pa.BaseExtensionType) else arrow_type


def get_converter(arrow_type):
    if pa.types.is_list(arrow_type):
        convert = get_converter(arrow_type.value_type)
        return lambda elements: [element if element is None else convert(element) for element in elements]
    if pa.types.is_floating(arrow_type):
        layout = ">d" if arrow_type.bit_width == 64 else ">f"
        return lambda value: "NaN" if math.isnan(value) else struct.pack(layout, value).hex()
    if pa.types.is_decimal(arrow_type):
        return lambda value: format(value, "f")
    if pa.types.is_binary(arrow_type) or pa.types.is_fixed_size_binary(arrow_type):
        return lambda value: value.hex()
    return lambda value: value


def get_rows(table):
    columns = []
    for column in table.columns:
        column = column.cast(get_storage_type(column.type))
        convert = get_converter(column.type)
        columns.append([value if value is None else convert(value) for value in column.to_pylist()])
    return list(zip(*columns))
