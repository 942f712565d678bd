package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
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

var errTopicsChanged = errors.New("the topics have changed")

// follow reads this node's partitions, with a goroutine for each leader, until something changes.
func (r reader) follow(ctx context.Context) error {
	topics, err := r.lookUp(ctx)
	if err != nil {
		return err
	}
	cursors, err := r.place(ctx, topics)
	if err != nil {
		return err
	}
	unknown, byLeader := unknownLags(cursors), map[int32][]*cursor{}
	for _, c := range cursors {
		byLeader[c.leader] = append(byLeader[c.leader], c)
	}
	r.feed.SetLags(unknown)
	defer r.feed.SetLags(unknown)

	group, ctx := errgroup.WithContext(ctx)
	for leader, led := range byLeader {
		if leader == noLeader {
			r.feed.Logger().Warn("waiting for partitions to get a leader", "partitions", len(led), "first", led[0].String())
			continue
		}
		group.Go(func() error { return r.drain(ctx, led) })
	}
	group.Go(func() error { return r.watch(ctx, topics) })
	return group.Wait()
}

// lookUp describes the topics. One that is missing is a mistake if the job has never seen it, and
// otherwise worth waiting for: what becomes of the job is decided when it is back.
func (r reader) lookUp(ctx context.Context) ([]topic, error) {
	for name, at := range r.feed.Positions() {
		topic, _ := parseName(name)
		r.initial[topic] = at.Initial
	}
	unseen := slices.DeleteFunc(slices.Clone(r.cfg.Topics), func(name string) bool { return r.initial[name] > 0 })
	if len(unseen) > 0 {
		topics, err := expect(ctx, r.client, unseen...)
		if errors.Is(err, errNoTopic) {
			return nil, permanentf("%w; create it, or correct Topics", err)
		}
		if err != nil {
			return nil, err
		}
		for _, t := range topics {
			r.initial[t.name] = int32(len(t.leaders))
		}
	}
	return expect(ctx, r.client, r.cfg.Topics...)
}

// watch returns when a topic has gained partitions, has other leaders or has been created again.
func (r reader) watch(ctx context.Context, known []topic) error {
	for {
		if err := pause(ctx, r.client.OptValue(kgo.MetadataMaxAge).(time.Duration)); err != nil {
			return err
		}
		topics, err := describe(ctx, r.client, r.cfg.Topics...)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(topics, known, topic.equal) {
			return errTopicsChanged
		}
	}
}

// owner deals a topic's partitions in turn. It does not depend on how many there are, since nodes
// learn of added ones at different times.
func owner(topicIndex int, number int32, nodes int) int { return (topicIndex + int(number)) % nodes }

// place returns a cursor for each of this node's partitions.
func (r reader) place(ctx context.Context, topics []topic) (cursors []*cursor, err error) {
	self, nodes := r.feed.Node()
	positions := r.feed.Positions()
	for name, at := range positions {
		topic, number := parseName(name)
		if i := slices.Index(r.cfg.Topics, topic); i >= 0 && owner(i, number, nodes) == self {
			if err := r.checkIdentity(ctx, topics[i], number, at); err != nil {
				return nil, err
			}
		}
	}
	positions = r.feed.Positions()
	for i, t := range topics {
		for number := range int32(len(t.leaders)) {
			if owner(i, number, nodes) != self {
				continue
			}
			c := &cursor{partition: t.partition(number)}
			var known bool
			c.position, known = positions[c.String()]
			if !known {
				if err := r.begin(ctx, c); err != nil {
					return nil, err
				}
			}
			c.TopicID = cmp.Or(c.TopicID, formatID(t.id)) // upgraded brokers give the topic its first id
			cursors = append(cursors, c)
		}
	}
	return cursors, nil
}

// checkIdentity deals with a position in an earlier topic of t's name.
func (r reader) checkIdentity(ctx context.Context, t topic, number int32, at position) error {
	c := &cursor{partition: t.partition(number), position: at}
	if !at.predates(c.partition) {
		return nil
	}
	loss := recreated(c.partition, at, "on")
	if err := r.tolerate(loss); err != nil {
		return err
	}
	var err error
	if int(number) < len(t.leaders) {
		at.TopicID, at.Offset = formatID(t.id), 0
		err = r.jump(ctx, c, at)
	} else {
		err = r.feed.Forget(ctx, c.String())
	}
	if err == nil {
		countGap(r.feed, loss)
	}
	return err
}

// begin gives a partition its first position. That is logged even if no record follows, so that
// records which come and expire while the job is down are missed aloud.
func (r reader) begin(ctx context.Context, c *cursor) (err error) {
	first := position{TopicID: formatID(c.id), Initial: r.initial[c.topic]}
	if c.number < first.Initial {
		first.Offset, err = r.firstOffset(ctx, c.partition)
		if err != nil {
			return err
		}
	}
	return r.jump(ctx, c, first)
}

func (r reader) firstOffset(ctx context.Context, p partition) (int64, error) {
	if r.cfg.Since.UnixMilli() <= 0 {
		return p.offsetAt(ctx, r.client, logStart, committed)
	}
	// The end comes first, so that a record which arrives between the two questions is read.
	end, err := p.offsetAt(ctx, r.client, logEnd, committed)
	if err != nil {
		return 0, err
	}
	offset, err := p.offsetAt(ctx, r.client, r.cfg.Since.UnixMilli(), committed)
	if offset < 0 {
		offset = end
	}
	return offset, err
}

// jump moves a cursor without reading. Its span begins where it ends, so that it is not joined to the
// one before, and no replay looks for what was passed over.
func (r reader) jump(ctx context.Context, c *cursor, to position) error {
	c.position = to
	return r.feed.Emit(ctx, span{Partition: c.String(), From: to, To: to}, nil, 1)
}
