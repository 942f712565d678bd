import java.nio.file.Path;

import org.apache.flink.configuration.Configuration;

/** Settings shared by the Flink peers. */
final class LocalFlink {
    /** Returns a configuration that listens on loopback only and reuses objects. */
    static Configuration configuration() {
        Configuration conf = new Configuration();
        for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.rpc.address",
                "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"}) {
            conf.setString(key, "127.0.0.1");
        }
        conf.setString("web.submit.enable", "false");
        conf.setString("web.cancel.enable", "false");
        conf.setString("pipeline.object-reuse", "true");
        return conf;
    }

    /** Returns a configuration for a job with checkpoints, whose state is on the heap unless $BACKEND is rocksdb. */
    static Configuration checkpointed(Path directory) {
        Configuration conf = configuration();
        conf.setString("state.backend.type", System.getenv().getOrDefault("BACKEND", "hashmap"));
        conf.setString("execution.checkpointing.incremental", "true");
        conf.setString("execution.checkpointing.dir", "file://" + directory.toAbsolutePath());
        conf.setString("restart-strategy.type", "none");
        return conf;
    }

    static int partitions() {
        return setting("PARTITIONS", Runtime.getRuntime().availableProcessors());
    }

    static int setting(String name, int fallback) {
        String value = System.getenv(name);
        return value == null ? fallback : Integer.parseInt(value);
    }
}
