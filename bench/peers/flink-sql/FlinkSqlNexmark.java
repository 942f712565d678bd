import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;

/** Runs the query of each line of its input in Flink SQL, all in one JVM, as a session cluster would. */
public final class FlinkSqlNexmark {
    public static void main(String[] args) throws Exception {
        String script = new String(FlinkSqlNexmark.class.getResourceAsStream("queries.sql").readAllBytes());
        String[] sections = script.split("(?m)^-- (?=\\d)");
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            System.out.println(answer(sections, line.split(" ")));
        }
        System.exit(0);
    }

    private static String answer(String[] sections, String[] request) {
        boolean rocksDb = "rocksdb".equals(System.getenv("BACKEND"));
        for (String section : sections) {
            String[] parts = section.split("\n", 2);
            if (parts[0].equals(request[0] + " state") || parts[0].equals(request[0]) && !rocksDb) {
                try {
                    run(request, (sections[0] + parts[1]).replaceAll("(?m)^--.*", "").strip().split(";"));
                    return "done";
                } catch (Exception e) {
                    e.printStackTrace();
                    return "failed";
                }
            }
        }
        return "skipped";
    }

    private static void run(String[] request, String[] statements) throws Exception {
        String query = request[0], events = request[1], out = request[2];
        int checkpointMillis = LocalFlink.setting("CHECKPOINT_MS", 1000);
        Configuration conf = LocalFlink.checkpointed(Path.of(request[3]));
        conf.setString("table.local-time-zone", "UTC");
        conf.setString("table.exec.mini-batch.enabled", "true");
        conf.setString("table.exec.mini-batch.allow-latency", checkpointMillis + " ms");
        conf.setString("table.exec.mini-batch.size", "50000");
        conf.setString("taskmanager.memory.managed.size", "1 gb");
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(LocalFlink.partitions(), conf);
        env.enableCheckpointing(checkpointMillis);
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.createTemporarySystemFunction("side_input", new SideInput(events + ".side"));
        tables.createTemporarySystemFunction("count_c", new CountC());
        // Windows in processing time do not fire at the end of the input, so query 12 has the source read the clock.
        tables.executeSql("CREATE TEMPORARY TABLE events (" + EventSource.COLUMNS + ", WATERMARK FOR ts AS ts - INTERVAL '0.002' SECOND)"
                + " WITH ('connector' = 'nexmark', 'path' = '" + events + "', 'clock' = '" + query.equals("12") + "')");
        for (int i = 0; i < statements.length - 1; i++) {
            tables.executeSql(statements[i]);
        }
        Table rows = tables.sqlQuery(statements[statements.length - 1]);
        TableDescriptor.Builder sink = TableDescriptor.forConnector("nexmark");
        if (query.equals("10")) {
            sink = TableDescriptor.forConnector("filesystem").format("csv").option("csv.disable-quote-character", "true").partitionedBy("dt", "hm");
        }
        rows.executeInsert(sink.option("path", out).build()).await();
    }

    /** Query 13's table, which each task holds in memory. */
    public static final class SideInput extends ScalarFunction {
        private final String path;
        private transient HashMap<Integer, StringData> values;

        public SideInput(String path) {
            this.path = path;
        }

        @Override
        public void open(FunctionContext context) throws IOException {
            values = new HashMap<>();
            for (String line : Files.readAllLines(Path.of(path))) {
                String[] fields = line.split(",");
                values.put(Integer.valueOf(fields[0]), StringData.fromBytes(fields[1].getBytes()));
            }
        }

        public @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData eval(Integer key) {
            return values.get(key);
        }
    }

    /** Counts the letter c, for query 14. */
    public static final class CountC extends ScalarFunction {
        public long eval(@DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData text) {
            long count = 0;
            for (byte letter : text.toBytes()) {
                count += letter == 'c' ? 1 : 0;
            }
            return count;
        }
    }
}
