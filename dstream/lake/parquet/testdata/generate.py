"""Writes the files beside it with pyarrow, as other tools write Parquet."""
import datetime as dt
import pyarrow as pa
import pyarrow.parquet as pq

when = dt.datetime(2026, 1, 5, 10, 0, 0, 123000)
table = pa.table({
    "extra": ["a", "b", "c", "d"],
    "id": [1, None, 2**40, 4],
    "time": pa.array([when, when, when, dt.datetime(9999, 12, 31)], pa.timestamp("us")),
    "note": ["one", "two", None, "four"],
    "tags": [["x", "y"], [], ["z"], []],
})
pq.write_table(table, "arrow.parquet", row_group_size=3, store_schema=False)
pq.write_table(table, "int96.parquet", use_deprecated_int96_timestamps=True, use_compliant_nested_type=False, store_schema=False)
