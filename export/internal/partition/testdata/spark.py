# Follows expected.py.

spark = start_spark(**{"spark.sql.session.timeZone": "Asia/Tokyo"})


def read_spark(directory, column, type_name):
    rows = spark.read.schema(f"id string, `{column}` {type_name}").parquet(directory).collect()
    if type_name == "timestamp":
        return [(key, value and value.replace(tzinfo=UTC)) for key, value in rows]
    return rows


check_reader(read_spark, {"empty": "error"})
