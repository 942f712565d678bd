import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;

import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinarySegmentUtils;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.types.RowKind;

/** Writes one task's new and updated rows as lines, and flushes them at every checkpoint with no sync or commit. */
final class RowWriter implements SinkWriter<RowData> {
    private static final int LONGEST_LINE = 4 << 10;

    private final FileOutputStream file;
    private final LogicalType[] columns;
    private final byte[] buffer = new byte[256 << 10];
    private int used;

    RowWriter(String path, LogicalType[] columns) throws IOException {
        this.file = new FileOutputStream(path);
        this.columns = columns;
    }

    @Override
    public void write(RowData row, Context context) throws IOException {
        if (row.getRowKind() != RowKind.INSERT && row.getRowKind() != RowKind.UPDATE_AFTER) {
            return;
        }
        for (int i = 0; i < columns.length; i++) {
            switch (columns[i].getTypeRoot()) {
                case BIGINT -> number(row.getLong(i));
                case TIMESTAMP_WITHOUT_TIME_ZONE -> number(row.getTimestamp(i, 3).getMillisecond());
                case DECIMAL -> decimal(row, i, (DecimalType) columns[i]);
                default -> text((BinaryStringData) row.getString(i));
            }
            buffer[used++] = ',';
        }
        buffer[used - 1] = '\n';
        if (used > buffer.length - LONGEST_LINE) {
            flush(false);
        }
    }

    private void number(long value) {
        int digits = 1;
        for (long limit = 10; limit <= value; limit *= 10) {
            digits++;
        }
        for (int at = used + digits - 1; at >= used; at--, value /= 10) {
            buffer[at] = (byte) ('0' + value % 10);
        }
        used += digits;
    }

    private void decimal(RowData row, int column, DecimalType type) {
        byte[] text = row.getDecimal(column, type.getPrecision(), type.getScale()).toString().getBytes(StandardCharsets.ISO_8859_1);
        System.arraycopy(text, 0, buffer, used, text.length);
        used += text.length;
    }

    private void text(BinaryStringData text) {
        BinarySegmentUtils.copyToBytes(text.getSegments(), text.getOffset(), buffer, used, text.getSizeInBytes());
        used += text.getSizeInBytes();
    }

    @Override
    public void flush(boolean endOfInput) throws IOException {
        file.write(buffer, 0, used);
        used = 0;
    }

    @Override
    public void close() throws IOException {
        file.close();
    }
}
