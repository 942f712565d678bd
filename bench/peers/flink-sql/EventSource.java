import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.List;

import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;

/**
 * Reads the event file, with its blocks dealt to the tasks in turn. It parses bytes straight into Flink's
 * internal rows, whose strings are views of the block.
 */
public final class EventSource extends RichParallelSourceFunction<RowData> implements CheckpointedFunction {
    /** kind is 0 for a person, 1 for an auction and 2 for a bid, and place is the line's offset. */
    static final String COLUMNS = "kind INT, place BIGINT, ts TIMESTAMP(3), ms BIGINT, id BIGINT, n1 BIGINT, n2 BIGINT, n3 BIGINT, n4 BIGINT, n5 BIGINT, "
            + "s1 STRING, s2 STRING, s3 STRING, s4 STRING, s5 STRING, s6 STRING";

    private static final int FIRST_NUMBER = 4, FIRST_TEXT = 10, ARITY = 16;
    private static final int[] NUMBERS = {1, 6, 3}, TEXTS = {6, 3, 3}; // by kind, after the time
    private static final int BLOCK = 256 << 10, LONGEST_LINE = 4 << 10;

    private final String path;
    private final boolean clock;
    private long block; // the next
    private transient ListState<Long> savedBlock;
    private transient byte[] buffer;
    private int position;
    private volatile boolean cancelled;

    /** With clock set, ts is the time at which an event is read. */
    EventSource(String path, boolean clock) {
        this.path = path;
        this.clock = clock;
    }

    @Override
    public void run(SourceContext<RowData> out) throws IOException {
        TaskInfo task = getRuntimeContext().getTaskInfo();
        try (RandomAccessFile file = new RandomAccessFile(path, "r")) {
            while (!cancelled && block * BLOCK < file.length()) {
                // A block has the lines that begin in it, so it is read from the byte before.
                long from = Math.max(block * BLOCK - 1, 0), end = Math.min((block + 1) * BLOCK, file.length());
                buffer = new byte[(int) (Math.min(end + LONGEST_LINE, file.length()) - from)];
                file.seek(from);
                file.readFully(buffer);
                position = 0;
                while (block > 0 && buffer[position++] != '\n') {
                    // the end of the line before
                }
                TimestampData now = clock ? TimestampData.fromEpochMillis(System.currentTimeMillis()) : null;
                synchronized (out.getCheckpointLock()) {
                    while (from + position < end) {
                        out.collect(parse(from + position, now));
                    }
                    block += task.getNumberOfParallelSubtasks();
                }
            }
        }
    }

    private RowData parse(long place, TimestampData now) {
        int kind = "PAB".indexOf(buffer[position]);
        position += 2;
        long time = number();
        GenericRowData row = new GenericRowData(ARITY);
        row.setField(0, kind);
        row.setField(1, place);
        row.setField(2, now != null ? now : TimestampData.fromEpochMillis(time));
        row.setField(3, time);
        for (int i = 0; i < NUMBERS[kind]; i++) {
            row.setField(FIRST_NUMBER + i, number());
        }
        for (int i = 0; i < TEXTS[kind]; i++) {
            row.setField(FIRST_TEXT + i, text());
        }
        return row;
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

    private StringData text() {
        int start = position;
        int end = start;
        while (buffer[end] != ',' && buffer[end] != '\n') {
            end++;
        }
        position = end + 1;
        return StringData.fromBytes(buffer, start, end - start);
    }

    @Override
    public void cancel() {
        cancelled = true;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        savedBlock = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("block", Types.LONG));
        block = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        for (long saved : savedBlock.get()) {
            block = saved;
        }
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        savedBlock.update(List.of(block));
    }
}
