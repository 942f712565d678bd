"""Records what Spark Structured Streaming makes of event-time cases.

    micromamba create -n spark -c conda-forge pyspark openjdk=21
    micromamba run -n spark python generate.py > cases.jsonl

Each line is a Case of package eventcases. Times are in milliseconds. After each batch Spark runs until
it has nothing left to do, which includes the batch without data in which it acts on a new watermark.
"""

import json
import os
import random
import tempfile

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

START = 1_000_000  # Spark's watermark begins at 0
SECOND = 1000


def batches(rng, lateness, first_id, late):
    """Three disordered batches, and one that closes everything.

    Times are even seconds and lateness is odd, so no record is exactly at the watermark.
    With late, two records come after all their windows have closed.
    """
    ids, result, latest = iter(range(first_id, first_id + 1000)), [], START
    for n in range(3):
        earliest = latest - lateness + SECOND
        times = [rng.randrange(earliest, latest + 40 * SECOND, 2 * SECOND) for _ in range(30)]
        latest = max(latest, *times)
        if late and n > 0:
            times.insert(rng.randrange(30), START - 100 * SECOND)
        result.append([{"key": rng.choice("abcd"), "at": at, "id": next(ids)} for at in times])
    return result + [[{"key": "end", "at": START + 900 * SECOND, "id": next(ids)}]]


def fixed(*times):
    return [[{"key": "a", "at": START + at * SECOND, "id": at} for at in batch] for batch in times]


def cases():
    rng = random.Random(1)
    lateness = 9 * SECOND
    for name, shape in [
        ("tumbling", {"size": 15_000, "slide": 15_000}),
        ("sliding", {"size": 20_000, "slide": 5_000}),
        ("sliding unevenly at an offset", {"size": 25_000, "slide": 10_000, "offset": 3_000}),
        ("sessions", {"gap": 5_000}),
    ]:
        yield {"name": name, "op": "windows", "lateness": lateness, **shape, "left": batches(rng, lateness, 0, True)}
    for op, start, end in [("inner", -4_000, 6_000), ("left", 0, 4_000), ("right", 2_000, 8_000), ("full", -4_000, 0)]:
        yield {"name": op + " join", "op": op, "lateness": lateness, "from": start, "to": end,
               "left": batches(rng, lateness, 0, False), "right": batches(rng, lateness, 1000, False)}
    yield {"name": "late for the watermark but not for its window", "differs": True, "op": "windows",
           "size": 10_000, "slide": 10_000, "left": fixed([7], [3], [30])}
    yield {"name": "sessions that touch", "differs": True, "op": "windows", "gap": 5_000, "left": fixed([1, 6], [30])}


def seconds(ms):
    return f"{ms // SECOND} seconds"


def side(source, case, name):
    events = source.where(F.col("side") == name).select(
        F.col("key").alias(name + "_key"), F.col("id").alias(name + "_id"), F.timestamp_millis("at").alias(name + "_time"))
    return events.withWatermark(name + "_time", seconds(case.get("lateness", 0)))


def windows(source, case):
    if "gap" in case:
        window = F.session_window("left_time", seconds(case["gap"]))
    else:
        window = F.window("left_time", seconds(case["size"]), seconds(case["slide"]), seconds(case.get("offset", 0)))
    groups = side(source, case, "left").groupBy("left_key", window.alias("w")).agg(F.collect_list("left_id").alias("ids"))
    return groups.select(F.format_string(
        "%s %d..%d [%s]", "left_key", F.unix_millis("w.start"), F.unix_millis("w.end"),
        F.array_join(F.sort_array("ids").cast("array<string>"), " ")))


def join(source, case):
    condition = F.expr(f"""left_key = right_key AND right_time >= left_time + INTERVAL {seconds(case["from"])}
                           AND right_time <= left_time + INTERVAL {seconds(case["to"])}""")
    pairs = side(source, case, "left").join(side(source, case, "right"), condition, case["op"])
    return pairs.select(F.concat_ws(" ", *[F.coalesce(F.col(c).cast("string"), F.lit("-")) for c in ("left_id", "right_id")]))


def record(spark, case, directory):
    """Returns the rows that each batch adds."""
    os.mkdir(directory + "/in")
    source = spark.readStream.schema("side string, key string, at long, id int").json(directory + "/in")
    rows = (windows if case["op"] == "windows" else join)(source, case)
    query = rows.writeStream.format("memory").queryName("rows").option("checkpointLocation", directory + "/state").start()
    added, seen = [], set()
    for n in range(len(case["left"])):
        with open(directory + "/next", "w") as file:
            for name in ("left", "right"):
                for event in case[name][n] if name in case else []:
                    print(json.dumps({"side": name, **event}), file=file)
        os.rename(directory + "/next", f"{directory}/in/{n}.json")
        query.processAllAvailable()
        now = [row[0] for row in spark.table("rows").collect()]
        added.append(sorted(row for row in now if row not in seen))
        seen.update(now)
    query.stop()
    return added


def main():
    spark = (SparkSession.builder.master("local[1]")
             .config("spark.driver.host", "127.0.0.1")
             .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
             .config("spark.ui.enabled", "false")
             .config("spark.sql.shuffle.partitions", "1")
             .config("spark.sql.streaming.pollingDelay", "200ms")
             .config("spark.sql.session.timeZone", "UTC")
             .getOrCreate())
    for case in cases():
        with tempfile.TemporaryDirectory() as directory:
            case["spark"] = {"version": spark.version, "batches": record(spark, case, directory)}
        print(json.dumps(case, separators=(",", ":")), flush=True)


if __name__ == "__main__":
    main()
