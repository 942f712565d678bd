package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// A broker refuses a record batch above its topic's max.message.bytes, and the client cannot split one.
// Lowering the client's own limit would not do, as that holds before compression and so refuses records
// that fit. Instead the sink, once refused, sends its records in flights that are small enough together.

// crowdedError says that records were refused which may fit in smaller flights.
type crowdedError struct {
	topic string
	bytes int // of the flight
}

func (e crowdedError) Error() string {
	return fmt.Sprintf("%d bytes at once are too many for topic %q", e.bytes, e.topic)
}

// Upper bounds on what the wire format adds.
const (
	batchOverhead  = 128
	recordOverhead = 32
	headerOverhead = 10
)

func wireBytes(r *kgo.Record) int {
	size := recordOverhead + payload(r)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key)
	}
	return size
}

// flight is the records that are on their way together.
type flight struct {
	pending        sync.WaitGroup
	records, bytes int
}

// produce returns once the brokers have the rows and the commit, or one of them has failed.
func (s *sink) produce(ctx context.Context, c dstream.Commit, rows []Record, topics []string) (int64, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var stored atomic.Int64
	var f flight
	done := func(r *kgo.Record, err error) {
		defer f.pending.Done()
		switch {
		case err != nil:
			fail(recordError{r.Topic, payload(r), err})
		case r.Topic != s.cfg.Ledger:
			stored.Add(1)
		}
	}
	land := func() {
		if s.producer.Flush(ctx) == nil { // it fails only if ctx has ended
			f.pending.Wait()
		}
	}
	send := func(r *kgo.Record) {
		size := wireBytes(r)
		if f.records > 0 && size > s.flightBytes-batchOverhead-f.bytes {
			land()
			if ctx.Err() != nil {
				return
			}
			f.records, f.bytes = 0, 0
		}
		f.records, f.bytes = f.records+1, f.bytes+size
		f.pending.Add(1)
		s.producer.Produce(ctx, r, done)
	}
	send(ledgerRecord(s.cfg.Ledger, s.key(c.Output), c))
	for i := 0; i < len(rows) && ctx.Err() == nil; i++ {
		topic := s.cfg.Topic
		if topics != nil {
			topic = topics[i]
		}
		send(rows[i].outgoing(topic))
	}
	land()
	return stored.Load(), f.explain(context.Cause(ctx), s.clientLimit())
}

type recordError struct {
	topic string
	bytes int
	cause error
}

func (e recordError) Error() string {
	return fmt.Sprintf("a record of %d bytes for topic %q: %v", e.bytes, e.topic, e.cause)
}

func (e recordError) Unwrap() error { return e.cause }

// explain tells a record that is too large from a flight that is.
func (f *flight) explain(err error, clientLimit int) error {
	failed, ok := errors.AsType[recordError](err)
	switch {
	case !ok || !errors.Is(err, kerr.MessageTooLarge) && !errors.Is(err, kerr.RecordListTooLarge):
		return err
	case f.records > 1 && failed.bytes < clientLimit:
		return crowdedError{failed.topic, f.bytes + batchOverhead}
	}
	return fmt.Errorf("%w; keep kgo.ProducerBatchMaxBytes and the topic's max.message.bytes above the largest record", err)
}

func (s *sink) clientLimit() int { return int(s.producer.OptValue(kgo.ProducerBatchMaxBytes).(int32)) }

// narrow makes flights smaller than the one that was refused: as the topic's setting says if that can
// be read and explains it, and otherwise by half.
func (s *sink) narrow(ctx context.Context, refused crowdedError) {
	tried := min(refused.bytes, s.clientLimit())
	setting, _ := topicSetting(ctx, s.producer, refused.topic, "max.message.bytes")
	limit, err := strconv.Atoi(setting)
	if err != nil || limit >= tried {
		limit = tried / 2
	}
	s.flightBytes = limit
}
