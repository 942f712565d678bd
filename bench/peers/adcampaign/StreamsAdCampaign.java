import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Properties;

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.Stores;

/** The ad campaign job on Kafka Streams, with exactly_once_v2. It writes the counts that have changed at each commit. */
public final class StreamsAdCampaign {
    /** Behind the repartition topic the input's partitions are mixed, so on a backlog some are far behind. */
    private static final Duration GRACE = Duration.ofHours(1);

    private static final byte[] NOTHING = {};

    public static void main(String[] args) throws Exception {
        if (args.length != 5) {
            System.err.println("usage: streams-adcampaign BROKER IN_TOPIC OUT_TOPIC ADS_FILE STATE_DIR");
            System.exit(2);
        }
        HashMap<String, String> campaigns = AdEvent.campaigns(args[3]);
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(args[1], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .process(() -> new Views(campaigns))
                .repartition(Repartitioned.with(Serdes.String(), Serdes.ByteArray()))
                .groupByKey(Grouped.with(Serdes.String(), Serdes.ByteArray()))
                .windowedBy(TimeWindows.ofSizeAndGrace(AdEvent.WINDOW, GRACE))
                .count(Materialized.as(Stores.inMemoryWindowStore("counts", GRACE.plus(AdEvent.WINDOW), AdEvent.WINDOW, false)))
                .toStream()
                .map((key, count) -> KeyValue.pair(key.key(), key.window().end() + "," + count))
                .to(args[2], Produced.with(Serdes.String(), Serdes.String()));

        String commitMillis = System.getenv().getOrDefault("COMMIT_MS", "1000");
        Properties settings = new Properties();
        settings.put("application.id", args[2]);
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[4]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", commitMillis);
        settings.put("poll.ms", Integer.parseInt(commitMillis) / 10);
        settings.put("num.stream.threads", System.getenv().getOrDefault("PARTITIONS", "" + Runtime.getRuntime().availableProcessors()));
        settings.put("buffered.records.per.partition", 20_000);
        settings.put("max.task.idle.ms", -1);
        settings.put("topic.retention.ms", "-1"); // the events' timestamps are old
        settings.put("consumer.max.poll.records", 10_000);
        settings.put("consumer.receive.buffer.bytes", -1);
        settings.put("consumer.fetch.max.wait.ms", Integer.parseInt(commitMillis) / 2);
        settings.put("producer.batch.size", 256 << 10);
        settings.put("producer.retry.backoff.ms", 5);
        settings.put("producer.transaction.timeout.ms", 600_000);
        new KafkaStreams(builder.build(), settings).start();
    }

    /** Parses, filters and joins in one step, and hands on an empty record under each view's campaign and time. */
    private static final class Views implements Processor<byte[], byte[], String, byte[]> {
        private final HashMap<String, String> campaigns;
        private ProcessorContext<String, byte[]> context;

        Views(HashMap<String, String> campaigns) {
            this.campaigns = campaigns;
        }

        @Override
        public void init(ProcessorContext<String, byte[]> context) {
            this.context = context;
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            try {
                AdEvent event = AdEvent.parse(record.value());
                String campaign = event.view() ? campaigns.get(event.ad()) : null;
                if (campaign != null) {
                    context.forward(new Record<>(campaign, NOTHING, event.time()));
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
