import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.HashMap;

import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The ad campaign job on the DataStream API, exactly once from Kafka to Kafka. */
public final class FlinkAdCampaign {
    public static void main(String[] args) throws Exception {
        if (args.length != 5) {
            System.err.println("usage: flink-adcampaign BROKER IN_TOPIC OUT_TOPIC ADS_FILE STATE_DIR");
            System.exit(2);
        }
        int commitMillis = LocalFlink.setting("COMMIT_MS", 1000);
        Configuration conf = LocalFlink.checkpointed(Path.of(args[4]));
        conf.setString("pipeline.generic-types", "false");
        // Neither a watermark nor a network buffer should wait for more than a tenth of a commit.
        conf.setString("pipeline.auto-watermark-interval", commitMillis / 10 + " ms");
        conf.setString("execution.buffer-timeout.interval", commitMillis / 10 + " ms");
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(LocalFlink.partitions(), conf);
        env.enableCheckpointing(commitMillis);

        KafkaSource<Tuple2<String, Long>> source = KafkaSource.<Tuple2<String, Long>>builder()
                .setBootstrapServers(args[0]).setTopics(args[1]).setStartingOffsets(OffsetsInitializer.earliest())
                .setProperty("isolation.level", "read_committed").setProperty("max.poll.records", "10000")
                .setProperty("receive.buffer.bytes", "-1")
                .setDeserializer(new Views(AdEvent.campaigns(args[3]))).build();
        KafkaRecordSerializationSchema<Tuple2<String, String>> rows = KafkaRecordSerializationSchema.<Tuple2<String, String>>builder()
                .setTopic(args[2]).setKeySerializationSchema(new Field(0)).setValueSerializationSchema(new Field(1)).build();
        KafkaSink<Tuple2<String, String>> sink = KafkaSink.<Tuple2<String, String>>builder()
                .setBootstrapServers(args[0]).setRecordSerializer(rows)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(args[2])
                .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
                .setProperty("transaction.timeout.ms", "600000").setProperty("retry.backoff.ms", "5").build();
        env.fromSource(source, WatermarkStrategy.<Tuple2<String, Long>>forMonotonousTimestamps()
                        .withTimestampAssigner((view, ignored) -> view.f1), "events")
                .keyBy(view -> view.f0, Types.STRING)
                .window(TumblingEventTimeWindows.of(AdEvent.WINDOW))
                .aggregate(new Count(), new Row())
                .sinkTo(sink);
        env.execute("ad campaigns");
    }

    /** Parses, filters and joins in one step, and gives the campaign and the time of each view. */
    private record Views(HashMap<String, String> campaigns) implements KafkaRecordDeserializationSchema<Tuple2<String, Long>> {
        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Tuple2<String, Long>> out) throws IOException {
            AdEvent event = AdEvent.parse(record.value());
            String campaign = event.view() ? campaigns.get(event.ad()) : null;
            if (campaign != null) {
                out.collect(Tuple2.of(campaign, event.time()));
            }
        }

        @Override
        public TypeInformation<Tuple2<String, Long>> getProducedType() {
            return Types.TUPLE(Types.STRING, Types.LONG);
        }
    }

    private record Field(int index) implements SerializationSchema<Tuple2<String, String>> {
        @Override
        public byte[] serialize(Tuple2<String, String> row) {
            return row.<String>getField(index).getBytes(StandardCharsets.UTF_8);
        }
    }

    private static final class Count implements AggregateFunction<Tuple2<String, Long>, long[], Long> {
        @Override
        public long[] createAccumulator() {
            return new long[1];
        }

        @Override
        public long[] add(Tuple2<String, Long> view, long[] count) {
            count[0]++;
            return count;
        }

        @Override
        public Long getResult(long[] count) {
            return count[0];
        }

        @Override
        public long[] merge(long[] a, long[] b) {
            a[0] += b[0];
            return a;
        }
    }

    private static final class Row implements WindowFunction<Long, Tuple2<String, String>, String, TimeWindow> {
        @Override
        public void apply(String campaign, TimeWindow window, Iterable<Long> count, Collector<Tuple2<String, String>> out) {
            out.collect(Tuple2.of(campaign, window.getEnd() + "," + count.iterator().next()));
        }
    }
}
