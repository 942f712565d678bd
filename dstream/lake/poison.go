package lake

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/fault"
)

// TryWrite is [Write] that gives the rows which have no partition, or which the format cannot write, to a second
// sink, each once. It returns the outputs of the files and of that sink.
func TryWrite[T any](s *dstream.DStream[T], out Output[T], letters dstream.Sink[dstream.Letter[T]]) (rows, refused *dstream.Output) {
	return dstream.TryWriteInTwoPhases(s, newSink(out), letters)
}

// Locate implements [dstream.Locator].
func (s *source[T]) Locate(_ context.Context, span dstream.Span[position], index int, _ outcome[T]) string {
	return fmt.Sprintf("row %d of %s", span.From.Rows+int64(index)+1, locate(s.Place, span.Partition))
}

// CheckRows implements [dstream.RowChecker]. It refuses the rows that have no partition, or that the format cannot write.
func (s *sink[T]) CheckRows(ctx context.Context, _ dstream.Commit, rows []T) (map[int]error, error) {
	refused := map[int]error{}
	for i := range rows {
		err := fault.Catch("the row's partition or encoding", func() error {
			if _, err := split(s.partitions, rows[i:i+1]); err != nil {
				return err
			}
			_, err := s.format.Stage(nil, rows[i:i+1])
			return err
		})
		if err != nil {
			refused[i] = err
		}
	}
	return refused, context.Cause(ctx)
}
