package registry

import (
	"context"
	"errors"
	"io"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
)

// Decode is [dstream.TryMap] for a function that calls [Codec.Decode] and passes its errors on. The policy
// applies to bad records. An error with [ErrRegistry] ends the job under any policy, so that an outage
// loses nothing; so does a panic.
func Decode[T any](
	records *dstream.DStream[kafka.Record], decode func(kafka.Record) (T, error), policy dstream.ErrorPolicy,
) (*dstream.DStream[T], *dstream.DStream[dstream.Rejected[kafka.Record]]) {
	var try func(kafka.Record) (outcome[T], error) // TryMap refuses nil
	if decode != nil {
		try = func(r kafka.Record) (outcome[T], error) {
			value, err := decode(r)
			switch {
			case err == nil:
				return outcome[T]{value: value}, nil
			case errors.Is(err, ErrRegistry):
				return outcome[T]{}, err
			}
			return outcome[T]{record: new(r), err: err}, nil
		}
	}
	outcomes, _ := dstream.TryMap(records, try, dstream.Fail)
	good, bad := dstream.TryMap(outcomes, func(o outcome[T]) (T, error) { return o.value, o.err }, policy)
	return good, dstream.Map(bad, func(r dstream.Rejected[outcome[T]]) dstream.Rejected[kafka.Record] {
		return dstream.Rejected[kafka.Record]{Record: *r.Record.record, Reason: r.Reason}
	})
}

type outcome[T any] struct {
	value  T
	record *kafka.Record // if it is bad
	err    error
}

// Sink returns a [kafka.Sink] for the records that encode makes of the rows, by calling [Codec.Encode]
// and passing its errors on. While the registry is down the batch is tried again. Any other error ends
// the job, such as a schema that the subject refuses.
func Sink[T any](cfg kafka.SinkConfig, encode func(ctx context.Context, row T) (kafka.Record, error)) dstream.Sink[T] {
	return sink[T]{kafka.Sink(cfg), encode}
}

type sink[T any] struct {
	records dstream.Sink[kafka.Record]
	encode  func(context.Context, T) (kafka.Record, error)
}

// Recover implements [dstream.Sink].
func (s sink[T]) Recover(ctx context.Context, c dstream.Commit) (dstream.Commit, error) {
	return s.records.Recover(ctx, c)
}

// Write implements [dstream.Sink].
func (s sink[T]) Write(ctx context.Context, c dstream.Commit, rows []T) (err error) {
	records := make([]kafka.Record, len(rows))
	for i, row := range rows {
		records[i], err = s.encode(ctx, row)
		if err != nil {
			return judge(err)
		}
	}
	return s.records.Write(ctx, c, records)
}

// Validate implements [dstream.Validator].
func (s sink[T]) Validate() error {
	if s.encode == nil {
		return errors.New("registry: the function for the records is nil")
	}
	return s.records.(dstream.Validator).Validate()
}

// Close implements io.Closer.
func (s sink[T]) Close() error { return s.records.(io.Closer).Close() }
