package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// SourceConfig says what a [Source] reads. Start reports a mistake in it, unless it takes the client
// or the server to tell; that ends the job just afterwards.
type SourceConfig struct {
	// Brokers has the host:port of at least one broker.
	Brokers []string
	// Topics has at least one topic, unless there is a Pattern. Each must exist when the job first reads it.
	Topics []string
	// Pattern is a regular expression. Every topic whose whole name matches is read too, also one that is
	// created later, except Kafka's own and those that end in "-millrace-ledger". The Since of the first
	// start holds for them all. When one is deleted, whatever it had unread is gone: see SkipExpired.
	Pattern string
	// Since is where to begin in a topic that the checkpoint does not know: at each partition's first
	// record of that time or later, or else at its end. By default it is the oldest record. To go back in a
	// topic that it knows, use the command `millrace move`, which from then on takes the place of Since.
	Since time.Time
	// StartOffsets takes the place of Since for the partitions that it names: each begins at its offset,
	// unless the checkpoint knows it.
	StartOffsets Offsets
	// Bounded ends the input once each partition has been read to the end that it had when a bounded source
	// first saw it. That end is kept in the checkpoint. By default the source waits for more.
	Bounded bool
	// EndOffsets gives other ends to the partitions that it names, and implies Bounded. The record at
	// such an offset is not read. The source waits for those before it.
	EndOffsets Offsets
	// Group is a consumer group to which each checkpoint's offsets are committed, so that lag tools
	// work. They are never read back, and the group must have no members. By default there is none.
	Group string
	// SkipExpired has the job go on when records are gone that it has yet to read or replay, because
	// they expired, their topic was deleted or a new leader lacks them. Each such stretch is logged and
	// counted in Stats.Gaps. By default the job ends with [ErrExpired].
	SkipExpired bool
	// Options are the client's, for TLS, authentication and the like. Of its consumer options these apply:
	// FetchMaxBytes (by default 8 MiB), FetchMaxPartitionBytes (1 MiB), FetchMinBytes (1), FetchMaxWait
	// (500 ms) and WithDecompressor. MetadataMaxAge (5 s) is how soon added partitions and topics are found.
	Options []kgo.Opt
}

// Offsets has offsets by topic and partition, as in Offsets{"clicks": {0: 120, 1: 97}}.
type Offsets map[string]map[int32]int64

// ErrExpired says that records are gone which the job has yet to read or replay. The error names the
// partition and the offsets. See [SourceConfig.SkipExpired].
var ErrExpired = errors.New("records are gone")

// Source returns the stream of the topics' committed records, each partition's in order. Its name is
// "Kafka". On a cluster each topic's partitions are dealt to the nodes in turn.
//
// Besides the job's memory budget it holds one reply from each broker, and decompresses one partition
// of that at a time. A large backlog stays in Kafka until the batch's tasks fetch it. A replayed batch lacks the records that compaction has removed meanwhile.
func Source(c *dstream.Context, cfg SourceConfig, options ...dstream.SourceOption) *dstream.DStream[Record] {
	return dstream.FromSource(c, newSource(cfg), options...).Named("Kafka")
}

type (
	feed = dstream.Feed[Record, position]
	span = dstream.Span[position]
)

// source is a [dstream.Source] and a [dstream.Committer].
type source struct {
	cfg     SourceConfig
	pattern *regexp.Regexp // nil for none
	losses  losses

	// Only Read uses these.
	initial      map[string]int32 // position.Initial of each topic seen so far
	patternSince int64            // position.Since of the topics that match

	mu sync.Mutex
	// side serves Reread and Commit. Read has a client of its own, since a connection answers in order
	// and Read's fetches wait for records.
	side *kgo.Client
}

func newSource(cfg SourceConfig) *source {
	cfg.Topics = slices.Compact(slices.Sorted(slices.Values(cfg.Topics)))
	cfg.Bounded = cfg.Bounded || len(cfg.EndOffsets) > 0
	pattern, _ := compilePattern(cfg.Pattern) // Validate reports the error
	return &source{cfg: cfg, pattern: pattern, initial: map[string]int32{}, patternSince: max(cfg.Since.UnixMilli(), 0)}
}

func (s *source) connect() (*kgo.Client, error) {
	return newClient(s.cfg.Brokers, s.cfg.Options,
		kgo.FetchMaxBytes(8<<20), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.MetadataMaxAge(5*time.Second), kgo.MetadataMinAge(10*time.Millisecond))
}

func (s *source) sideClient() (client *kgo.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.side == nil {
		s.side, err = s.connect()
	}
	return s.side, err
}

// Read implements [dstream.Source].
func (s *source) Read(ctx context.Context, feed *feed) error {
	s.losses.attach(feed)
	s.heedMove(feed)
	client, err := s.connect()
	if err != nil {
		return report(err)
	}
	defer client.Close()
	r := reader{source: s, client: client, feed: feed}
	for {
		err := r.follow(ctx)
		if !errors.Is(err, errTopicsChanged) {
			return report(err)
		}
	}
}

// Reread implements [dstream.Source].
func (s *source) Reread(ctx context.Context, span span) ([]Record, error) {
	client, err := s.sideClient()
	if err != nil {
		return nil, report(err)
	}
	records, err := s.replay(ctx, client, span)
	return records, report(err)
}

// Commit implements [dstream.Committer].
func (s *source) Commit(ctx context.Context, positions map[string]position) error {
	var offsets kadm.Offsets
	for name, at := range positions {
		if topic, number := parseName(name); s.reads(topic) {
			offsets.AddOffset(topic, number, at.Offset, -1)
		}
	}
	if s.cfg.Group == "" || len(offsets) == 0 {
		return nil
	}
	client, err := s.sideClient()
	if err == nil {
		err = kadm.NewClient(client).CommitAllOffsets(ctx, s.cfg.Group, offsets)
	}
	if errors.Is(err, kerr.UnknownMemberID) {
		return fmt.Errorf("kafka: group %q takes no offsets while another consumer is using it; give the job a Group of its own", s.cfg.Group)
	}
	if err != nil {
		return fmt.Errorf("kafka: committing offsets to group %q: %w", s.cfg.Group, err)
	}
	return nil
}

// Close implements io.Closer.
func (s *source) Close() error {
	s.losses.attach(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.side != nil {
		s.side.Close()
		s.side = nil
	}
	return nil
}
