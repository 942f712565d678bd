package nats

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/dstream"
)

// SourceConfig says what a [Source] reads. Start reports a mistake in it, unless it takes the client
// or the server to tell; that ends the job just afterwards.
type SourceConfig struct {
	// URL has the address of at least one server, such as nats://host:4222, with commas between several.
	URL string
	// Domain is the JetStream domain of the stream. By default it is the server's own.
	Domain string
	// Stream must exist when the job first reads it, and have the retention policy "limits".
	Stream string
	// Subjects are those to read, with wildcards, and must not overlap. By default all are read.
	Subjects []string
	// Since is where to begin in a stream that the checkpoint does not know: at the first message of
	// that time or later, or else at its end. By default it is the oldest message.
	Since time.Time
	// SkipExpired has the job go on when messages are gone that it has yet to read or replay, because
	// they expired or their stream was deleted and created again. Each such stretch is logged and counted
	// in Stats.Gaps. By default the job ends with [ErrExpired]. A stretch that may have been deleted on
	// purpose, or may have had nothing for the job, is logged and counted and never ends it.
	SkipExpired bool
	// Options are the client's, for TLS, authentication and the like. Those for reconnecting have no
	// effect: the job connects again by itself.
	Options []nats.Option
}

// Source returns the stream of a JetStream stream's messages, in order. Its name is "NATS". On a
// cluster one node reads.
func Source(c *dstream.Context, cfg SourceConfig, options ...dstream.SourceOption) *dstream.DStream[Message] {
	return dstream.FromSource(c, newSource(cfg), options...).Named("NATS")
}

type (
	feed = dstream.Feed[Message, position]
	span = dstream.Span[position]
)

// source is a [dstream.Source] with one partition, named as the stream.
type source struct {
	endpoint
	cfg  SourceConfig
	gaps gaps
}

func newSource(cfg SourceConfig) *source {
	cfg.Subjects = slices.Compact(slices.Sorted(slices.Values(cfg.Subjects)))
	return &source{cfg: cfg, endpoint: endpoint{url: cfg.URL, domain: cfg.Domain, stream: cfg.Stream, options: cfg.Options}}
}

// Read implements [dstream.Source].
func (s *source) Read(ctx context.Context, feed *feed) error {
	s.gaps.attach(feed)
	if node, _ := feed.Node(); node != 0 {
		feed.SetLags(nil)
		<-ctx.Done()
		return ctx.Err()
	}
	at, known := feed.Positions()[s.stream]
	return s.withStream(ctx, known, func(ctx context.Context, stream openStream) error {
		if policy := stream.CachedInfo().Config.Retention; policy != jetstream.LimitsPolicy {
			return permanentf("its retention policy is %v, which drops a message once it is read, so a batch could not be replayed; "+
				"read a stream with the policy Limits, such as a mirror of this one", policy)
		}
		r := reader{source: s, feed: feed, stream: stream, at: at, fresh: !known}
		if err := r.open(ctx); err != nil {
			return err
		}
		defer r.cursor.close(ctx)
		defer r.forgetLag() // until the next connection
		for {
			if err := r.step(ctx); err != nil {
				return err
			}
		}
	})
}

// Close implements io.Closer.
func (s *source) Close() error {
	s.gaps.reset()
	return nil
}
