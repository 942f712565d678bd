"""Reads the table in a directory with DuckDB and with pyarrow, and checks each against the rows that kill_test.go makes.

Usage: read.py DIR COUNT
"""
import sys
from datetime import datetime, timedelta, timezone

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds

directory, count = sys.argv[1], int(sys.argv[2])
START = datetime(2026, 1, 5, 22, tzinfo=timezone.utc)


def expected(n):
    time = START + timedelta(seconds=n % 4 * 3600 + n % 3600, microseconds=n % 1000)
    return {"id": n, "time": time, "user": f"u{n % 97}", "page": f"/é/{n}", "date": time.date(), "hour": time.hour}


def check(reader, table):
    if table.column_names != list(expected(0)):
        sys.exit(f"{reader} has the columns {table.column_names}")
    if table.num_rows != count:
        sys.exit(f"{reader} has {table.num_rows} rows, and not {count}")
    for n, row in enumerate(table.sort_by("id").to_pylist()):
        if row != expected(n):
            sys.exit(f"{reader} has {row}, and not {expected(n)}")
    print(f"{reader}: {count} rows, each once")


db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("SET TimeZone = 'UTC'")
query = "FROM read_parquet(?, hive_partitioning = true, hive_types = {hour: INTEGER})"
check("DuckDB", db.sql(query, params=[directory + "/**/*.parquet"]).to_arrow_table())
folders = ds.partitioning(pa.schema([("date", pa.date32()), ("hour", pa.int32())]), flavor="hive")
check("pyarrow", ds.dataset(directory, partitioning=folders).to_table())
