# Follows expected.py. Prints the differences that Spark finds, and then changes a table as another writer.

from pyspark.sql import functions, types

spark = start_spark(**{
    "spark.jars": sys.argv[2],
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.codegen.wholeStage": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.checkpoint.partSize": "3",
})


def read_spark(path, version, column, value):
    reader = spark.read.format("delta")
    frame = (reader if version is None else reader.option("versionAsOf", version)).load(path)
    if column is not None:
        field, literal = frame[f"`{column}`"], functions.lit(value).cast(frame.schema[column].dataType)
        frame = frame.where(field.isNull() if value is None else field == literal).select("id")
    rows = [row.asDict() for row in frame.collect()]
    for field in frame.schema:
        for row in rows:
            if field.dataType == types.TimestampType() and row[field.name] is not None:
                row[field.name] = row[field.name].replace(tzinfo=UTC)
    return rows


# A query is slow, so only one value of each column is tried.
check_reader(read_spark, max_value_count=1)

optimized = f"delta.`{get_path('optimized')}`"
spark.sql(f"ALTER TABLE {optimized} SET TBLPROPERTIES ('delta.checkpointInterval' = '1')")
spark.sql(f"OPTIMIZE {optimized}")
