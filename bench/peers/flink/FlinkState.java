import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.util.Collector;

/** Flink's engine for statebench, with its state in RocksDB. It does what bench/state/updates does. */
public final class FlinkState {
    // The whole job is in this process, so its tasks report through these.
    private static final AtomicLong LOADED = new AtomicLong(), DRAWN = new AtomicLong(), SUM = new AtomicLong();

    public static void main(String[] args) throws Exception {
        if (args.length != 4) {
            System.err.println("usage: flink-state KEYS uniform|zipf SECONDS DIR");
            System.exit(2);
        }
        Configuration conf = LocalFlink.checkpointed(Path.of(args[3], "checkpoint"));
        conf.setString("state.backend.type", "rocksdb");
        conf.setString("state.backend.rocksdb.localdir", Path.of(args[3], "state").toAbsolutePath().toString());
        conf.setString("taskmanager.memory.managed.size", LocalFlink.setting("STATE_MIB", 64) + "m");
        conf.setString("state.backend.rocksdb.use-bloom-filter", String.valueOf(LocalFlink.setting("BLOOM", 1) == 1));
        // Whole index and filter blocks would push each other out of so small a cache.
        conf.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
        conf.setString("pipeline.generic-types", "false");
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(LocalFlink.partitions(), conf);
        env.enableCheckpointing(LocalFlink.setting("CHECKPOINT_MS", 1000));
        env.addSource(new Keys(Long.parseLong(args[0]), args[1].equals("zipf"), Long.parseLong(args[2])))
                .keyBy(record -> record.f0, Types.STRING)
                .flatMap(new Count())
                .sinkTo(new DiscardingSink<>());
        env.execute("state");
        System.out.println("done " + DRAWN.get() + " " + SUM.get());
    }

    /** Gives every key a record, and then draws keys as bench/state/keys does. */
    private record Keys(long count, boolean zipf, long seconds) implements SourceFunction<Tuple2<String, Boolean>> {
        private static final int CHUNK = 1 << 10;

        @Override
        public void run(SourceContext<Tuple2<String, Boolean>> out) throws InterruptedException {
            for (long n = 0; n < count; n += CHUNK) {
                emit(out, n, Math.min(n + CHUNK, count), false);
            }
            while (LOADED.get() < count) {
                Thread.sleep(10);
            }
            System.out.println("loaded");
            for (long end = System.nanoTime() + seconds * 1_000_000_000L; System.nanoTime() < end; ) {
                long from = DRAWN.getAndAdd(CHUNK);
                emit(out, from, from + CHUNK, true);
            }
        }

        private void emit(SourceContext<Tuple2<String, Boolean>> out, long from, long to, boolean drawn) {
            synchronized (out.getCheckpointLock()) {
                for (long n = from; n < to; n++) {
                    out.collect(Tuple2.of("k" + (drawn ? draw(n) : n), drawn));
                }
            }
        }

        private long draw(long n) {
            long random = mix(n);
            if (!zipf) {
                return random % count;
            }
            long first = 1L << (mix(random) % (64 - Long.numberOfLeadingZeros(count)));
            return (first - 1 + random % first) % count;
        }

        private static long mix(long n) {
            long z = (n + 1) * 0x9e3779b97f4a7c15L;
            z = (z ^ z >>> 30) * 0xbf58476d1ce4e5b9L;
            z = (z ^ z >>> 27) * 0x94d049bb133111ebL;
            return (z ^ z >>> 31) >>> 1;
        }

        @Override
        public void cancel() {}
    }

    private static final class Count extends RichFlatMapFunction<Tuple2<String, Boolean>, Long> {
        private transient ValueState<Long> state;
        private long sum;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", Types.LONG));
        }

        @Override
        public void flatMap(Tuple2<String, Boolean> record, Collector<Long> out) throws Exception {
            Long before = state.value();
            long total = before == null ? 1 : before + 1;
            state.update(total);
            if (record.f1) {
                sum += total;
            } else {
                LOADED.incrementAndGet();
            }
        }

        @Override
        public void close() {
            SUM.addAndGet(sum);
        }
    }
}
