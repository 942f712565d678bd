import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.ReduceFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Nexmark queries 5, 7, 8 and 11. Each cuts events down to a tuple before they are shuffled. */
final class NexmarkQueries {
    private static final Duration WIDTH = Duration.ofSeconds(10);
    private static final Duration SLIDE = Duration.ofSeconds(2);
    private static final Duration GAP = Duration.ofSeconds(10);

    private static final TypeInformation<Tuple2<Long, Long>> COUNT = Types.TUPLE(Types.LONG, Types.LONG);
    private static final ReduceFunction<Tuple2<Long, Long>> SUM = (a, b) -> Tuple2.of(a.f0, a.f1 + b.f1);

    /** Counts in panes of one slide first, so that a bid updates one window's state and not five. */
    static DataStream<String> hotItems(DataStream<NexmarkSource.Event> events) {
        DataStream<Tuple2<Long, Long>> panes = project(events, COUNT, (event, out) -> {
                    if (event.kind == 'B') {
                        out.collect(Tuple2.of(event.auction, 1L));
                    }
                })
                .keyBy(count -> count.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(SLIDE))
                .reduce(SUM);
        // The panes are partitioned by auction already.
        DataStream<Tuple2<Long, Long>> counts =
                DataStreamUtils.reinterpretAsKeyedStream(panes, count -> count.f0, Types.LONG)
                        .window(SlidingEventTimeWindows.of(WIDTH, SLIDE))
                        .reduce(SUM);
        return greatest(counts, SLIDE, 1);
    }

    static DataStream<String> highestBids(DataStream<NexmarkSource.Event> events) {
        TypeInformation<Tuple4<Long, Long, Long, Long>> bid = Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG);
        return greatest(project(events, bid, (event, out) -> {
            if (event.kind == 'B') {
                out.collect(Tuple4.of(event.auction, event.bidder, event.price, event.time));
            }
        }), WIDTH, 2);
    }

    /** Reduces (person, name, sold), where a window join would keep every record. */
    static DataStream<String> newSellers(DataStream<NexmarkSource.Event> events) {
        TypeInformation<Tuple3<Long, String, Boolean>> sighting = Types.TUPLE(Types.LONG, Types.STRING, Types.BOOLEAN);
        WindowFunction<Tuple3<Long, String, Boolean>, String, Long, TimeWindow> row = (id, window, reduced, out) -> {
            Tuple3<Long, String, Boolean> person = reduced.iterator().next();
            if (person.f2 && !person.f1.isEmpty()) {
                out.collect(window.getEnd() + "," + id + "," + person.f1);
            }
        };
        return project(events, sighting, (event, out) -> {
                    if (event.kind == 'P') {
                        out.collect(Tuple3.of(event.id, event.name, false));
                    } else if (event.kind == 'A') {
                        out.collect(Tuple3.of(event.seller, "", true));
                    }
                })
                .keyBy(person -> person.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(WIDTH))
                .reduce((a, b) -> Tuple3.of(a.f0, a.f1.isEmpty() ? b.f1 : a.f1, a.f2 || b.f2), row, Types.STRING);
    }

    /** Flink merges sessions that only touch, so its gap is a millisecond less than the query's. */
    static DataStream<String> bidderSessions(DataStream<NexmarkSource.Event> events) {
        WindowFunction<Tuple2<Long, Long>, String, Long, TimeWindow> row = (bidder, window, reduced, out) ->
                out.collect(window.getStart() + "," + (window.getEnd() + 1) + "," + bidder + ","
                        + reduced.iterator().next().f1);
        return project(events, COUNT, (event, out) -> {
                    if (event.kind == 'B') {
                        out.collect(Tuple2.of(event.bidder, 1L));
                    }
                })
                .keyBy(count -> count.f0, Types.LONG)
                .window(EventTimeSessionWindows.withGap(GAP.minusMillis(1)))
                .reduce(SUM, row, Types.STRING);
    }

    /** Runs chained to the source, so that whole events are never serialised. */
    private static <T> DataStream<T> project(DataStream<NexmarkSource.Event> events, TypeInformation<T> type,
            FlatMapFunction<NexmarkSource.Event, T> projection) {
        return events.flatMap(projection, type).setParallelism(1);
    }

    /** Gives a row, led by the window's end, for each tuple whose field is the greatest in its window. */
    private static <T extends Tuple> DataStream<String> greatest(DataStream<T> tuples, Duration width, int field) {
        AllWindowFunction<List<T>, String, TimeWindow> rows = (window, aggregated, out) -> {
            for (T tuple : aggregated.iterator().next()) {
                StringBuilder row = new StringBuilder().append(window.getEnd());
                for (int i = 0; i < tuple.getArity(); i++) {
                    row.append(',').append(tuple.<Object>getField(i));
                }
                out.collect(row.toString());
            }
        };
        TypeInformation<List<T>> list = Types.LIST(tuples.getType());
        return tuples.windowAll(TumblingEventTimeWindows.of(width))
                .aggregate(new Greatest<T>(field), rows, list, Types.STRING);
    }

    private static final class Greatest<T extends Tuple> implements AggregateFunction<T, List<T>, List<T>> {
        private final int field;

        Greatest(int field) {
            this.field = field;
        }

        @Override
        public List<T> createAccumulator() {
            return new ArrayList<>();
        }

        @Override
        public List<T> add(T tuple, List<T> best) {
            int order = best.isEmpty() ? 0 : Long.compare(tuple.<Long>getField(field), best.get(0).<Long>getField(field));
            if (order > 0) {
                best.clear();
            }
            if (order >= 0) {
                best.add(tuple.copy());
            }
            return best;
        }

        @Override
        public List<T> getResult(List<T> best) {
            return best;
        }

        @Override
        public List<T> merge(List<T> best, List<T> others) {
            others.forEach(tuple -> add(tuple, best));
            return best;
        }
    }
}
