package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// SinkConfig says where a [Sink] writes. Start reports a mistake in it, unless it takes the client
// or the server to tell; that ends the job just afterwards.
type SinkConfig struct {
	// Brokers has the host:port of at least one broker.
	Brokers []string
	// Topic gets the records. It must exist. It may be left out if there are a TopicOf and a Ledger.
	Topic string
	// TopicOf chooses a topic for each record, or returns "" for Topic. A batch is one transaction all
	// the same. Each topic must exist: any other name ends the job, and does so again at every replay.
	TopicOf func(Record) string
	// Ledger is the topic that holds each output's last commit, by default Topic + "-millrace-ledger".
	// It has one partition and cleanup.policy=compact. Sinks may share one. If need be it is created, with
	// as many replicas as Topic, and at least three if there are that many brokers.
	Ledger string
	// Options are the client's, for TLS, authentication, compression, partitioning and the like.
	// TransactionalID is by default "millrace/" + Topic (or else Ledger) + "/" + the output's name; one
	// of your own must serve this output alone, and never change. TransactionTimeout is by default 2
	// minutes; a batch that takes longer to write is aborted and tried again.
	Options []kgo.Opt
}

// Sink returns a sink that writes each batch, and a record of it in the ledger, in one transaction.
// A replay therefore writes nothing twice, and a process that another has replaced ends with
// [dstream.ErrFenced]. Records that go to one partition keep their order. Outputs that write to one
// topic, in one job or several, need different names.
func Sink(cfg SinkConfig) dstream.Sink[Record] {
	if cfg.Topic != "" {
		cfg.Ledger = cmp.Or(cfg.Ledger, cfg.Topic+ledgerSuffix)
	}
	return &sink{cfg: cfg, name: cmp.Or(cfg.Topic, cfg.Ledger), flightBytes: math.MaxInt}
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
	name     string // the topic that stands for the sink, in the ledger and in errors
	producer *kgo.Client
	close    func() // closes producer; safe to call twice, and beside its use
	last     dstream.Commit
	owned    bool // a Recover has succeeded, so a later epoch in the ledger is a successor's

	found       map[string]bool // the topics that producer has seen to exist
	flightBytes int             // the most to have on its way at once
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
	var main topic
	if s.cfg.Topic != "" {
		var err error
		main, err = s.find(ctx, "Topic", s.cfg.Topic)
		if err != nil {
			return err
		}
	}
	ledger, err := openLedger(ctx, s.producer, s.cfg.Ledger, main.replicas)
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

// find looks up a topic that the field names, to write to it.
func (s *sink) find(ctx context.Context, field, name string) (topic, error) {
	if err := checkTopicName(field, name); err != nil {
		return topic{}, err
	}
	if name == s.cfg.Ledger {
		return topic{}, permanentf("%s has the topic %q, which is the ledger", field, name)
	}
	topics, err := expect(ctx, s.producer, name)
	if errors.Is(err, errNoTopic) {
		return topic{}, permanentf("%w; create it, or correct %s", err, field)
	}
	if err != nil {
		return topic{}, err
	}
	s.found[name] = true
	return topics[0], nil
}

// route returns the topic of each row, or nil if all go to Topic.
func (s *sink) route(ctx context.Context, rows []Record) ([]string, error) {
	if s.cfg.TopicOf == nil {
		return nil, nil
	}
	topics := make([]string, len(rows))
	for i, row := range rows {
		topics[i] = cmp.Or(s.cfg.TopicOf(row), s.cfg.Topic)
		if s.found[topics[i]] {
			continue
		}
		if _, err := s.find(ctx, "TopicOf", topics[i]); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

// Validate implements [dstream.Validator].
func (s *sink) Validate() error {
	if s.cfg.Topic != "" || s.cfg.TopicOf == nil {
		if err := checkTopicName("Topic", s.cfg.Topic); err != nil {
			return err
		}
	}
	if s.cfg.Ledger == "" {
		return permanentf("Topic and Ledger are both empty; with TopicOf, give at least one")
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
		s.producer, s.close, s.found = producer, sync.OnceFunc(producer.Close), map[string]bool{}
	}
	return err
}

// key is unambiguous, as a topic's name has no slash.
func (s *sink) key(output string) string { return s.name + "/" + output }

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
			dstream.ErrFenced, s.name, s.last.Epoch, c.Epoch)
	}
	return permanentf("%w: this job has written to topic %q in epoch %d, and the checkpoint is at epoch %d; "+
		"it is an old copy, or another process has taken it over", dstream.ErrSinkMismatch, s.name, s.last.Epoch, c.Epoch)
}

// Write implements [dstream.Sink]. After a failure only the ledger knows whether the commit happened.
func (s *sink) Write(ctx context.Context, c dstream.Commit, rows []Record) error {
	for {
		err := s.write(ctx, c, rows)
		crowded, ok := errors.AsType[crowdedError](err)
		if !ok {
			return report(err)
		}
		if _, err := s.Recover(ctx, c); err != nil {
			return err
		}
		s.narrow(ctx, crowded)
	}
}

func (s *sink) write(ctx context.Context, c dstream.Commit, rows []Record) error {
	if s.producer == nil || !s.last.Time.Equal(c.Previous) {
		return fmt.Errorf("the batch follows that of %v, which is not known to be the last in topic %q", c.Previous, s.name)
	}
	topics, err := s.route(ctx, rows)
	if err != nil {
		return err
	}
	if err := s.transact(ctx, c, rows, topics); err != nil {
		s.abort(ctx)
		s.drop()
		return fmt.Errorf("writing to topic %q: %w", s.name, err)
	}
	s.last = c
	return nil
}

func (s *sink) transact(ctx context.Context, c dstream.Commit, rows []Record, topics []string) error {
	limit := s.producer.OptValue(kgo.TransactionTimeout).(time.Duration)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// Only closing the client gives up on records that are on their way.
	defer context.AfterFunc(limited, s.close)()

	if err := s.producer.BeginTransaction(); err != nil {
		return err
	}
	stored, err := s.produce(limited, c, rows, topics)
	if err == nil {
		err = s.producer.EndTransaction(limited, kgo.TryCommit)
	}
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the transaction timed out after %v, with %d of %d records stored; if the brokers are well, "+
			"raise kgo.TransactionTimeout or make batches smaller", limit, stored, len(rows))
	}
	return err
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
