package kafka

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// reader is one call of Read.
type reader struct {
	*source
	client *kgo.Client
	feed   *feed
}

var (
	errTopicsChanged = errors.New("the topics have changed")
	errAllRead       = errors.New("every partition has been read to its end")
)

// follow reads this node's partitions, with a goroutine for each leader, until something changes. It
// returns nil once a bounded source has read them all.
func (r reader) follow(ctx context.Context) error {
	topics, err := r.lookUp(ctx)
	if err != nil {
		return err
	}
	cursors, err := r.place(ctx, topics)
	if err != nil {
		return err
	}
	r.feed.SetLags(unknownLags(cursors))
	defer func() { r.feed.SetLags(unknownLags(cursors)) }()
	byLeader := map[int32][]*cursor{}
	for _, c := range cursors {
		if !c.finished() {
			byLeader[c.leader] = append(byLeader[c.leader], c)
		}
	}
	if r.cfg.Bounded && len(byLeader) == 0 {
		return nil
	}

	group, ctx := errgroup.WithContext(ctx)
	var drained atomic.Int64
	for leader, led := range byLeader {
		if leader == noLeader {
			r.feed.Logger().Warn("waiting for partitions to get a leader", "partitions", len(led), "first", led[0].String())
			continue
		}
		group.Go(func() error {
			if err := r.drain(ctx, led); err != nil {
				return err
			}
			drained.Add(1)
			if int(drained.Load()) == len(byLeader) {
				return errAllRead
			}
			return nil
		})
	}
	group.Go(func() error { return r.watch(ctx, topics) })
	if err := group.Wait(); !errors.Is(err, errAllRead) {
		return err
	}
	return nil
}

// lookUp describes the topics. A named one that is missing is a mistake if the job has never seen it,
// and otherwise worth waiting for: what becomes of the job is decided when it is back.
func (r reader) lookUp(ctx context.Context) ([]topic, error) {
	for name, at := range r.feed.Positions() {
		topic, _ := parseName(name)
		r.initial[topic] = at.Initial
		if r.matches(topic) && at.Version > 0 {
			r.patternSince = at.Since
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(r.cfg.Topics), func(name string) bool { return r.initial[name] > 0 })
	_, err := expect(ctx, r.client, unseen...)
	if errors.Is(err, errNoTopic) {
		return nil, permanentf("%w; create it, or correct Topics", err)
	}
	if err != nil {
		return nil, err
	}
	topics, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	if len(topics) == 0 {
		r.feed.Logger().Warn("no topic matches the pattern", "pattern", r.cfg.Pattern)
	}
	fresh := slices.DeleteFunc(slices.Clone(topics), func(t topic) bool { return r.initial[t.name] > 0 })
	for _, t := range fresh {
		r.initial[t.name] = int32(len(t.leaders))
	}
	return topics, r.checkPartitions(fresh)
}

// list returns the named topics, and then those that match.
func (r reader) list(ctx context.Context) ([]topic, error) {
	named, err := expect(ctx, r.client, r.cfg.Topics...)
	if err != nil || r.pattern == nil {
		return named, err
	}
	matching, err := describeMatching(ctx, r.client, r.matches)
	return append(named, matching...), err
}

// watch returns when a topic has come, gone, gained partitions or got other leaders.
func (r reader) watch(ctx context.Context, known []topic) error {
	for {
		if err := pause(ctx, r.client.OptValue(kgo.MetadataMaxAge).(time.Duration)); err != nil {
			return err
		}
		topics, err := r.list(ctx)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(topics, known, topic.equal) {
			return errTopicsChanged
		}
	}
}
