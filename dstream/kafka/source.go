package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	// Topics has at least one topic. Each must exist when the job first reads it.
	Topics []string
	// Since is where to begin in a topic that the checkpoint does not know: at each partition's first
	// record of that time or later, or else at its end. By default it is the oldest record.
	Since time.Time
	// Group is a consumer group to which each checkpoint's offsets are committed, so that lag tools
	// work. They are never read back, and the group must have no members. By default there is none.
	Group string
	// SkipExpired has the job go on when records are gone that it has yet to read or replay, because
	// they expired or their topic was deleted and created again. Each such stretch is logged and counted
	// in Stats.Gaps. By default the job ends with [ErrExpired].
	SkipExpired bool
	// Options are the client's, for TLS, authentication and the like. Of its consumer options these apply:
	// FetchMaxBytes (by default 8 MiB), FetchMaxPartitionBytes (1 MiB), FetchMinBytes (1), FetchMaxWait
	// (500 ms) and WithDecompressor. MetadataMaxAge (5 s) is how soon added partitions are found.
	Options []kgo.Opt
}

// ErrExpired says that records are gone which the job has yet to read or replay. The error names the
// partition and the offsets. See [SourceConfig.SkipExpired].
var ErrExpired = errors.New("records are gone")

// Source returns the stream of the topics' committed records, each partition's in order. Its name is
// "Kafka". On a cluster each topic's partitions are dealt to the nodes in turn.
//
// Besides the job's memory budget it holds one reply from each broker, and decompresses one partition
// of that at a time. A replayed batch lacks the records that compaction has removed meanwhile.
func Source(c *dstream.Context, cfg SourceConfig, options ...dstream.SourceOption) *dstream.DStream[Record] {
	return dstream.FromSource(c, newSource(cfg), options...).Named("Kafka")
}

// position is a place in a partition. Checkpoints store it, so its fields are part of their format.
type position struct {
	TopicID string // as Kafka's tools print it; empty if the brokers gave none
	Offset  int64  // of the next record
	Records int64  // emitted so far, by which a replay knows whether it found them all
	// Initial is how many partitions the topic had when the job first read it. The others were added
	// since, so all their records are due.
	Initial int32
}

type (
	feed = dstream.Feed[Record, position]
	span = dstream.Span[position]
)

func formatID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// predates reports whether the position is known to be in an earlier topic of p's name.
func (at position) predates(p partition) bool {
	id := formatID(p.id)
	return at.TopicID != id && at.TopicID != "" && id != ""
}

// parseName undoes [partition.String].
func parseName(name string) (topic string, number int32) {
	at := strings.LastIndexByte(name, '-')
	n, _ := strconv.ParseInt(name[at+1:], 10, 32) // the name is the source's own
	return name[:max(at, 0)], int32(n)
}

// source is a [dstream.Source] and a [dstream.Committer].
type source struct {
	cfg     SourceConfig
	initial map[string]int32 // position.Initial of each topic seen so far; only Read uses it
	losses  losses

	mu sync.Mutex
	// side serves Reread and Commit. Read has a client of its own, since a connection answers in order
	// and Read's fetches wait for records.
	side *kgo.Client
}

func newSource(cfg SourceConfig) *source {
	cfg.Topics = slices.Compact(slices.Sorted(slices.Values(cfg.Topics)))
	return &source{cfg: cfg, initial: map[string]int32{}}
}

// Validate implements [dstream.Validator].
func (s *source) Validate() error {
	if len(s.cfg.Topics) == 0 {
		return permanentf("Topics is empty; name at least one")
	}
	for _, name := range s.cfg.Topics {
		if err := checkTopicName("Topics", name); err != nil {
			return err
		}
	}
	return checkBrokers(s.cfg.Brokers)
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
		if topic, number := parseName(name); slices.Contains(s.cfg.Topics, topic) {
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
