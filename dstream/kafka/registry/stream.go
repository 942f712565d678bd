package registry

import (
	"context"
	"errors"
	"io"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/internal/fault"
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
// and passing its errors on. While the registry is down the batch is tried again. A schema that the subject
// refuses ends the job. So does a row that cannot be encoded, unless the output has a policy for it.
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

// CheckRows implements [dstream.RowChecker]. It refuses the rows that cannot be encoded, and those whose
// records Kafka refuses.
func (s sink[T]) CheckRows(ctx context.Context, c dstream.Commit, rows []T) (map[int]error, error) {
	refusals := map[int]error{}
	var records []kafka.Record
	var rowOf []int
	for i, row := range rows {
		var record kafka.Record
		err := fault.Catch("encoding a row", func() (err error) {
			record, err = s.encode(ctx, row)
			return err
		})
		switch {
		case errors.Is(err, ErrRegistry):
			return nil, judge(err)
		case err != nil:
			refusals[i] = err
		default:
			records, rowOf = append(records, record), append(rowOf, i)
		}
	}
	byKafka, err := s.records.(dstream.RowChecker[kafka.Record]).CheckRows(ctx, c, records)
	for i, reason := range byKafka {
		refusals[rowOf[i]] = reason
	}
	return refusals, err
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
