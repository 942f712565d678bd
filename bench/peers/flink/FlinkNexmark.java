import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;

import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs one Nexmark query over an event file, with checkpoints on. */
public final class FlinkNexmark {
    public static void main(String[] args) throws Exception {
        if (args.length != 4) {
            System.err.println("usage: flink-nexmark QUERY EVENTS_FILE OUT_DIR CHECKPOINT_DIR");
            System.exit(2);
        }
        Configuration conf = LocalFlink.checkpointed(Path.of(args[3]));
        conf.setString("pipeline.generic-types", "false"); // fail rather than fall back on Kryo
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(LocalFlink.partitions(), conf);
        env.enableCheckpointing(LocalFlink.setting("CHECKPOINT_MS", 1000));

        DataStream<NexmarkSource.Event> events = env.addSource(new NexmarkSource(args[1]));
        DataStream<String> rows = switch (args[0]) {
            case "5" -> NexmarkQueries.hotItems(events);
            case "7" -> NexmarkQueries.highestBids(events);
            case "8" -> NexmarkQueries.newSellers(events);
            case "11" -> NexmarkQueries.bidderSessions(events);
            default -> throw new IllegalArgumentException("unknown query " + args[0] + "; use 5, 7, 8 or 11");
        };
        rows.sinkTo(new RowSink(args[2])).setParallelism(rows.getParallelism());
        env.execute("nexmark " + args[0]);
    }

    /** Writes one file for each task and flushes it at every checkpoint. */
    private record RowSink(String directory) implements Sink<String> {
        @Override
        public SinkWriter<String> createWriter(WriterInitContext context) throws IOException {
            String name = "rows-" + context.getTaskInfo().getIndexOfThisSubtask();
            return new RowWriter(Files.newBufferedWriter(Path.of(directory, name)));
        }
    }

    private record RowWriter(Writer file) implements SinkWriter<String> {
        @Override
        public void write(String row, Context context) throws IOException {
            file.append(row).append('\n');
        }

        @Override
        public void flush(boolean endOfInput) throws IOException {
            file.flush();
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }
}
