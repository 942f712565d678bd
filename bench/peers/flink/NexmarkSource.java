import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.List;

import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;

/**
 * Reads the event file in order and checkpoints its offset. It parses bytes into one reused event,
 * where the stock file source would make a string of each line and hand it to another thread.
 */
public final class NexmarkSource implements SourceFunction<NexmarkSource.Event>, CheckpointedFunction {
    /** A person, an auction or a bid; only the fields of its kind are set. */
    public static final class Event {
        public byte kind;
        public long time, id, seller, category, initialBid, reserve, expires, auction, bidder, price;
        public String name, city, state, item;
    }

    private static final long WATERMARK_EVERY_MS = 1000;

    private final String path;
    private final byte[] buffer = new byte[1 << 16];
    private int position;
    private long offset;
    private long nextWatermark;
    private transient ListState<Long> savedOffset;
    private volatile boolean cancelled;

    NexmarkSource(String path) {
        this.path = path;
    }

    @Override
    public void run(SourceContext<Event> out) throws IOException {
        Event event = new Event();
        try (RandomAccessFile file = new RandomAccessFile(path, "r")) {
            while (!cancelled && offset < file.length()) {
                int end = readWholeLines(file);
                synchronized (out.getCheckpointLock()) {
                    for (position = 0; position < end; ) {
                        parse(event);
                        emit(event, out);
                    }
                    offset += end;
                }
            }
        }
    }

    private int readWholeLines(RandomAccessFile file) throws IOException {
        file.seek(offset);
        int end = file.read(buffer);
        while (end > 0 && buffer[end - 1] != '\n') {
            end--;
        }
        if (end <= 0) {
            throw new IOException(path + ": the line at byte " + offset + " has no end");
        }
        return end;
    }

    private void emit(Event event, SourceContext<Event> out) {
        if (event.time >= nextWatermark) {
            // One less than usual, as a session also takes in a bid that only touches its end.
            out.emitWatermark(new Watermark(event.time - 2));
            nextWatermark = event.time + WATERMARK_EVERY_MS;
        }
        out.collectWithTimestamp(event, event.time);
    }

    private void parse(Event event) throws IOException {
        event.kind = buffer[position];
        position += 2;
        event.time = number();
        switch (event.kind) {
            case 'B' -> {
                event.auction = number();
                event.bidder = number();
                event.price = number();
            }
            case 'A' -> {
                event.id = number();
                event.seller = number();
                event.category = number();
                event.initialBid = number();
                event.reserve = number();
                event.expires = number();
                event.item = text();
            }
            case 'P' -> {
                event.id = number();
                event.name = text();
                event.city = text();
                event.state = text();
            }
            default -> throw new IOException(path + ": unknown kind of event " + (char) event.kind);
        }
    }

    private long number() {
        long value = 0;
        int at = position;
        for (byte digit; (digit = buffer[at++]) >= '0'; ) {
            value = value * 10 + digit - '0';
        }
        position = at;
        return value;
    }

    private String text() {
        int start = position;
        int end = start;
        while (buffer[end] != ',' && buffer[end] != '\n') {
            end++;
        }
        position = end + 1;
        return new String(buffer, start, end - start, StandardCharsets.ISO_8859_1);
    }

    @Override
    public void cancel() {
        cancelled = true;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        savedOffset = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("offset", Types.LONG));
        for (long saved : savedOffset.get()) {
            offset = saved;
        }
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        savedOffset.update(List.of(offset));
    }
}
