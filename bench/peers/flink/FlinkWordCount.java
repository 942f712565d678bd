import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.windowing.assigners.TumblingProcessingTimeWindows;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** Word count on Flink's DataStream API, in tumbling processing-time windows. */
public final class FlinkWordCount {
    private static final TypeInformation<Tuple2<String, Long>> PAIR = Types.TUPLE(Types.STRING, Types.LONG);

    public static void main(String[] args) throws Exception {
        int cores = Runtime.getRuntime().availableProcessors();
        int batchMs = LocalFlink.setting("BATCH_MS", 1000);
        boolean preAggregate = LocalFlink.setting("PREAGG", 0) == 1;
        // One splitter is chained to the source. More of them receive the lines serialised,
        // which costs more than a second core gains.
        int splitters = LocalFlink.setting("SPLITTERS", cores <= 2 ? 1 : cores);

        Configuration conf = LocalFlink.configuration();
        StreamExecutionEnvironment env =
                StreamExecutionEnvironment.createLocalEnvironment(LocalFlink.setting("PARTITIONS", cores), conf);
        env.setBufferTimeout(Math.max(1, Math.min(100, batchMs / 20)));

        DataStream<String> lines = env.addSource(new LineSource(args[0], Integer.parseInt(args[1])));
        DataStream<Tuple2<String, Long>> pairs = preAggregate
                ? lines.transform("count locally", PAIR, new LocalCount(batchMs)).setParallelism(splitters)
                : lines.flatMap(new Split()).setParallelism(splitters);
        // Windows close a little after the local counts are sent, or those would wait a whole window.
        Duration offset = Duration.ofMillis(preAggregate ? batchMs / 5 : 0);
        pairs.keyBy(pair -> pair.f0, Types.STRING)
                .window(TumblingProcessingTimeWindows.of(Duration.ofMillis(batchMs), offset))
                .reduce((a, b) -> Tuple2.of(a.f0, a.f1 + b.f1))
                .sinkTo(new StdoutSink());
        env.execute("wordcount");
    }

    /** Stands in for socketTextStream, which shifts its whole buffer after every line. */
    private static final class LineSource implements SourceFunction<String> {
        private final String host;
        private final int port;
        private volatile boolean cancelled;

        LineSource(String host, int port) {
            this.host = host;
            this.port = port;
        }

        @Override
        public void run(SourceContext<String> out) throws IOException {
            try (Socket socket = new Socket(host, port)) {
                BufferedReader in = new BufferedReader(
                        new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8), 1 << 16);
                for (String line; !cancelled && (line = in.readLine()) != null; ) {
                    out.collect(line);
                }
            }
        }

        @Override
        public void cancel() {
            cancelled = true;
        }
    }

    private static final class Split implements FlatMapFunction<String, Tuple2<String, Long>> {
        private final Tuple2<String, Long> pair = Tuple2.of("", 1L);

        @Override
        public void flatMap(String line, Collector<Tuple2<String, Long>> out) {
            for (String word : line.split(" ")) {
                pair.f0 = word;
                out.collect(pair);
            }
        }
    }

    /** Counts before the shuffle and sends its counts on once per interval. */
    private static final class LocalCount extends AbstractStreamOperator<Tuple2<String, Long>>
            implements OneInputStreamOperator<String, Tuple2<String, Long>> {
        private final long intervalMs;
        private final Map<String, long[]> counts = new HashMap<>();

        LocalCount(long intervalMs) {
            this.intervalMs = intervalMs;
        }

        @Override
        public void processElement(StreamRecord<String> line) {
            if (counts.isEmpty()) {
                long now = getProcessingTimeService().getCurrentProcessingTime();
                getProcessingTimeService().registerTimer(now - now % intervalMs + intervalMs, time -> flush());
            }
            for (String word : line.getValue().split(" ")) {
                counts.computeIfAbsent(word, w -> new long[1])[0]++;
            }
        }

        private void flush() {
            counts.forEach((word, cell) -> output.collect(new StreamRecord<>(Tuple2.of(word, cell[0]))));
            counts.clear();
        }
    }

    /** Stands in for print(), which makes a system call for every record. */
    private static final class StdoutSink implements Sink<Tuple2<String, Long>> {
        @Override
        public SinkWriter<Tuple2<String, Long>> createWriter(WriterInitContext context) {
            return new StdoutWriter(context.getMailboxExecutor());
        }
    }

    private static final class StdoutWriter implements SinkWriter<Tuple2<String, Long>> {
        private static final FileOutputStream STDOUT = new FileOutputStream(FileDescriptor.out);

        private final MailboxExecutor mailbox;
        private final StringBuilder text = new StringBuilder();

        StdoutWriter(MailboxExecutor mailbox) {
            this.mailbox = mailbox;
        }

        @Override
        public void write(Tuple2<String, Long> pair, Context context) throws IOException {
            if (text.length() == 0) {
                // Runs as soon as the task has finished firing this window.
                mailbox.execute(() -> flush(false), "flush stdout");
            }
            text.append('(').append(pair.f0).append(',').append(pair.f1.longValue()).append(")\n");
            if (text.length() >= 1 << 16) {
                flush(false);
            }
        }

        @Override
        public void flush(boolean endOfInput) throws IOException {
            byte[] bytes = text.toString().getBytes(StandardCharsets.UTF_8);
            text.setLength(0);
            synchronized (STDOUT) {
                STDOUT.write(bytes);
            }
        }

        @Override
        public void close() {}
    }
}
