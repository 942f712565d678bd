package kafka

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
)

// owns reports whether this node reads a partition. A topic's partitions are dealt in turn. That depends
// neither on how many there are nor on what else matches Pattern, since nodes learn of both at different times.
func (r reader) owns(topic string, number int32) bool {
	first := slices.Index(r.cfg.Topics, topic)
	if first < 0 {
		first = int(crc32.ChecksumIEEE([]byte(topic)) >> 16)
	}
	self, nodes := r.feed.Node()
	return (first+int(number))%nodes == self
}

// place returns a cursor for each of this node's partitions.
func (r reader) place(ctx context.Context, topics []topic) (cursors []*cursor, err error) {
	if err := r.checkIdentities(ctx, topics); err != nil {
		return nil, err
	}
	positions := r.feed.Positions()
	for _, t := range topics {
		for number := range int32(len(t.leaders)) {
			if !r.owns(t.name, number) {
				continue
			}
			c := &cursor{partition: t.partition(number)}
			var known bool
			c.position, known = positions[c.String()]
			if err := r.settle(ctx, c, known); err != nil {
				return nil, err
			}
			cursors = append(cursors, c)
		}
	}
	return cursors, nil
}

// settle completes a cursor's position. A change is logged even if no record follows, so that records
// which come and are lost while the job is down are missed aloud.
func (r reader) settle(ctx context.Context, c *cursor, known bool) (err error) {
	var at position
	if known {
		at, err = c.upgrade(r.sinceFor(c.topic))
	} else {
		at, err = r.firstPosition(ctx, c.partition)
	}
	if err != nil {
		return err
	}
	at.TopicID = cmp.Or(at.TopicID, formatID(c.id)) // upgraded brokers give the topic its first id
	if at.Epoch == noEpoch && c.epoch != noEpoch {
		at = at.movedTo(at.Offset, c.partition)
	}
	at.End, err = r.endOffset(ctx, c.partition, at)
	if err != nil || at == c.position {
		return err
	}
	return r.jump(ctx, c, at)
}

// checkIdentities deals with the positions whose topic has been deleted.
func (r reader) checkIdentities(ctx context.Context, topics []topic) error {
	byName := make(map[string]topic, len(topics))
	for _, t := range topics {
		byName[t.name] = t
	}
	for name, stored := range r.feed.Positions() {
		topic, number := parseName(name)
		if !r.reads(topic) || !r.owns(topic, number) {
			continue
		}
		at, err := stored.upgrade(r.sinceFor(topic))
		if err != nil {
			return err
		}
		t, exists := byName[topic]
		t.name = topic
		c := &cursor{partition: t.partition(number), position: at}
		switch {
		case !exists:
			err = r.abandon(ctx, c)
		case at.predates(c.partition):
			err = r.startOver(ctx, c, int(number) < len(t.leaders))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// abandon forgets a partition of a topic that matched Pattern, and is gone.
func (r reader) abandon(ctx context.Context, c *cursor) error {
	if err := confirmDeleted(ctx, r.client, c.topic); err != nil {
		return err
	}
	var loss error
	if !c.finished() {
		loss = deleted(c.partition, c.Offset, "on")
	}
	delete(r.initial, c.topic)
	return r.pass(loss, func() error { return r.feed.Forget(ctx, c.String()) })
}

// startOver moves a cursor to the topic that has replaced its own, if that has the partition.
func (r reader) startOver(ctx context.Context, c *cursor, exists bool) error {
	return r.pass(recreated(c.partition, c.position, "on"), func() error {
		if !exists {
			return r.feed.Forget(ctx, c.String())
		}
		to := c.movedTo(0, c.partition)
		to.TopicID, to.End = formatID(c.id), noEnd
		return r.jump(ctx, c, to)
	})
}

// pass moves past a loss, if there is none or the user allows it.
func (r reader) pass(loss error, move func() error) error {
	if loss == nil {
		return move()
	}
	if err := r.tolerate(loss); err != nil {
		return err
	}
	if err := move(); err != nil {
		return err
	}
	countGap(r.feed, loss)
	return nil
}

func (r reader) firstPosition(ctx context.Context, p partition) (position, error) {
	first := position{Version: positionVersion, Initial: r.initial[p.topic], Since: r.sinceFor(p.topic), End: noEnd}
	offset, given := r.cfg.StartOffsets[p.topic][p.number]
	var err error
	switch {
	case given:
		err = r.checkStart(ctx, p, offset)
	case p.number < first.Initial:
		offset, err = r.offsetSince(ctx, p, first.Since)
	}
	return first.movedTo(offset, p), err
}

func (r reader) checkStart(ctx context.Context, p partition, offset int64) error {
	end, err := p.offsetAt(ctx, r.client, logEnd, uncommitted)
	if err == nil && offset > end {
		return permanentf("StartOffsets has %d for partition %v, which ends at %d", offset, p, end)
	}
	return err
}

func (r reader) offsetSince(ctx context.Context, p partition, millis int64) (int64, error) {
	if millis == 0 {
		return p.offsetAt(ctx, r.client, logStart, committed)
	}
	// The end comes first, so that a record which arrives between the two questions is read.
	end, err := p.offsetAt(ctx, r.client, logEnd, committed)
	if err != nil {
		return 0, err
	}
	offset, err := p.offsetAt(ctx, r.client, millis, committed)
	if offset < 0 {
		offset = end
	}
	return offset, err
}

func (r reader) endOffset(ctx context.Context, p partition, at position) (int64, error) {
	offset, given := r.cfg.EndOffsets[p.topic][p.number]
	switch {
	case given:
		return offset, nil
	case !r.cfg.Bounded:
		return noEnd, nil
	case at.End != noEnd:
		return at.End, nil
	}
	return p.offsetAt(ctx, r.client, logEnd, uncommitted) // committed records may lie behind an open transaction
}

// jump moves a cursor without reading. Its span begins where it ends, so that it is not joined to the
// one before, and no replay looks for what was passed over.
func (r reader) jump(ctx context.Context, c *cursor, to position) error {
	c.position = to
	return r.feed.Emit(ctx, span{Partition: c.String(), From: to, To: to}, nil, c.unknownLag())
}
