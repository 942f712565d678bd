package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// SinkConfig says where a [Sink] writes. Start reports a mistake in it, unless it takes the client
// or the server to tell; that ends the job just afterwards.
type SinkConfig struct {
	// Brokers has the host:port of at least one broker.
	Brokers []string
	// Topic gets the records. It must exist.
	Topic string
	// Ledger is the topic that holds each output's last commit, by default Topic + "-millrace-ledger".
	// It has one partition and cleanup.policy=compact, and is created if need be. Sinks may share one.
	Ledger string
	// Options are the client's, for TLS, authentication, compression, partitioning and the like.
	// TransactionalID is by default "millrace/" + Topic + "/" + the output's name; one of your own must
	// serve this output alone, and never change. TransactionTimeout is by default 2 minutes; a batch
	// that takes longer to write is aborted and tried again.
	Options []kgo.Opt
}

// Sink returns a sink that writes each batch, and a record of it in the ledger, in one transaction.
// A replay therefore writes nothing twice, and a process that another has replaced ends with
// [dstream.ErrFenced]. Records that go to one partition keep their order. Outputs that write to one
// topic, in one job or several, need different names.
func Sink(cfg SinkConfig) dstream.Sink[Record] {
	cfg.Ledger = cmp.Or(cfg.Ledger, cfg.Topic+"-millrace-ledger")
	return &sink{cfg: cfg}
}

const (
	transactionTimeout = 2 * time.Minute
	abortTimeout       = 5 * time.Second
)

// sink writes through one producer, which it drops at any failure.
//
// Invariant: while the brokers accept the producer's transactions, last is the ledger's last commit.
// Whoever else writes under the transactional id must first fence this producer, and last was read
// after this producer had fenced all before it.
type sink struct {
	cfg      SinkConfig
	producer *kgo.Client
	close    func() // closes producer; safe to call twice, and beside its use
	last     dstream.Commit
	owned    bool // a Recover has succeeded, so a later epoch in the ledger is a successor's
}

// Recover implements [dstream.Sink].
func (s *sink) Recover(ctx context.Context, c dstream.Commit) (dstream.Commit, error) {
	s.drop()
	if err := s.takeOver(ctx, c); err != nil {
		s.drop()
		return dstream.Commit{}, report(err)
	}
	s.owned = true
	return s.last, nil
}

func (s *sink) takeOver(ctx context.Context, c dstream.Commit) error {
	if err := s.connect(c.Output); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, s.close)()
	_, err := expect(ctx, s.producer, s.cfg.Topic)
	if errors.Is(err, errNoTopic) {
		return permanentf("%w; create it, or correct Topic", err)
	} else if err != nil {
		return err
	}
	ledger, err := openLedger(ctx, s.producer, s.cfg.Ledger)
	if err != nil {
		return err
	}
	// A process that has been replaced must find that out before it fences its successor.
	if err := s.readLast(ctx, ledger, c); err != nil {
		return err
	}
	// This fences earlier producers, and returns once their last transaction is committed or aborted.
	if _, _, err := s.producer.ProducerID(ctx); err != nil {
		return fmt.Errorf("starting a transactional producer: %w", err)
	}
	return s.readLast(ctx, ledger, c)
}

// Validate implements [dstream.Validator].
func (s *sink) Validate() error {
	if err := checkTopicName("Topic", s.cfg.Topic); err != nil {
		return err
	}
	if err := checkTopicName("Ledger", s.cfg.Ledger); err != nil {
		return err
	}
	if s.cfg.Ledger == s.cfg.Topic {
		return permanentf("Ledger and Topic are both %q; give the ledger a topic of its own", s.cfg.Topic)
	}
	return checkBrokers(s.cfg.Brokers)
}

func (s *sink) connect(output string) error {
	producer, err := newClient(s.cfg.Brokers, s.cfg.Options,
		kgo.TransactionalID("millrace/"+s.key(output)), kgo.TransactionTimeout(transactionTimeout),
		kgo.MetadataMinAge(250*time.Millisecond))
	if err == nil {
		s.producer, s.close = producer, sync.OnceFunc(producer.Close)
	}
	return err
}

// key is unambiguous, as a topic's name has no slash.
func (s *sink) key(output string) string { return s.cfg.Topic + "/" + output }

func (s *sink) readLast(ctx context.Context, ledger ledger, c dstream.Commit) (err error) {
	s.last, err = ledger.last(ctx, s.key(c.Output))
	if err != nil || s.last.Job == "" {
		return err
	}
	s.last.Output = c.Output
	switch {
	case s.last.Job != c.Job || s.last.Epoch <= c.Epoch:
		return nil
	case s.owned:
		return permanentf("%w: it has written to topic %q in epoch %d, and this is epoch %d",
			dstream.ErrFenced, s.cfg.Topic, s.last.Epoch, c.Epoch)
	}
	return permanentf("%w: this job has written to topic %q in epoch %d, and the checkpoint is at epoch %d; "+
		"it is an old copy, or another process has taken it over", dstream.ErrSinkMismatch, s.cfg.Topic, s.last.Epoch, c.Epoch)
}

// Write implements [dstream.Sink]. After a failure only the ledger knows whether the commit happened.
func (s *sink) Write(ctx context.Context, c dstream.Commit, rows []Record) error {
	if s.producer == nil || !s.last.Time.Equal(c.Previous) {
		return report(fmt.Errorf("the batch follows that of %v, which is not known to be the last in topic %q", c.Previous, s.cfg.Topic))
	}
	if err := s.transact(ctx, c, rows); err != nil {
		s.abort(ctx)
		s.drop()
		return report(fmt.Errorf("writing to topic %q: %w", s.cfg.Topic, err))
	}
	s.last = c
	return nil
}

func (s *sink) transact(ctx context.Context, c dstream.Commit, rows []Record) error {
	limit := s.producer.OptValue(kgo.TransactionTimeout).(time.Duration)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// Only closing the client gives up on records that are on their way.
	defer context.AfterFunc(limited, s.close)()

	if err := s.producer.BeginTransaction(); err != nil {
		return err
	}
	stored, err := s.produce(limited, c, rows)
	if err == nil {
		err = s.producer.EndTransaction(limited, kgo.TryCommit)
	}
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the transaction timed out after %v, with %d of %d records stored; if the brokers are well, "+
			"raise kgo.TransactionTimeout or make batches smaller", limit, stored, len(rows))
	}
	return err
}

// produce returns once the brokers have the rows and the commit, or one of them has failed.
func (s *sink) produce(ctx context.Context, c dstream.Commit, rows []Record) (int64, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var stored atomic.Int64
	var pending sync.WaitGroup
	done := func(r *kgo.Record, err error) {
		defer pending.Done()
		switch {
		case errors.Is(err, kerr.MessageTooLarge):
			fail(fmt.Errorf("%w; keep kgo.ProducerBatchMaxBytes above the largest record, and the topic's max.message.bytes above that", err))
		case err != nil:
			fail(fmt.Errorf("a record of %d bytes for topic %q: %w", payload(r), r.Topic, err))
		case r.Topic == s.cfg.Topic:
			stored.Add(1)
		}
	}
	send := func(r *kgo.Record) {
		pending.Add(1)
		s.producer.Produce(ctx, r, done)
	}
	send(ledgerRecord(s.cfg.Ledger, s.key(c.Output), c))
	for i := 0; i < len(rows) && ctx.Err() == nil; i++ {
		send(rows[i].outgoing(s.cfg.Topic))
	}
	if s.producer.Flush(ctx) == nil { // it fails only if ctx has ended
		pending.Wait()
	}
	return stored.Load(), context.Cause(ctx)
}

// abort spares the topic's readers the wait for an open transaction to time out. If it fails, the
// next Recover or the timeout has the same effect.
func (s *sink) abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, abortTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.close)()
	if s.producer.AbortBufferedRecords(ctx) == nil {
		_ = s.producer.EndTransaction(ctx, kgo.TryAbort)
	}
}

func (s *sink) drop() {
	if s.producer != nil {
		s.close()
		s.producer = nil
	}
}

// Close implements io.Closer.
func (s *sink) Close() error {
	s.drop()
	return nil
}
