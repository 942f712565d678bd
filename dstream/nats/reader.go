package nats

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// linger is the pause of a source that has caught up, which keeps its requests few.
const linger = 10 * time.Millisecond

// reader follows a stream for as long as one consumer lasts.
type reader struct {
	source  *source
	feed    *feed
	stream  openStream
	created time.Time
	cursor  *cursor
	inquest inquest
	at      position
	fresh   bool  // at is not in this stream, so the next step begins wherever the cursor does
	loss    error // why, if it is to be counted
}

func (r *reader) open(ctx context.Context) (err error) {
	from, since := r.at.Next, r.source.cfg.Since
	if r.fresh {
		from, since = r.start()
	}
	r.created = r.stream.CachedInfo().Created
	r.inquest = inquest{stream: r.stream, filtered: len(r.source.cfg.Subjects) > 0, unread: time.Unix(0, r.at.LastTime)}
	if !r.fresh {
		r.loss, err = r.at.diverged(ctx, r.stream)
		if err != nil {
			return err
		}
		if err := r.source.tolerate(r.loss); err != nil {
			return err
		}
		r.fresh = r.loss != nil
		if r.fresh {
			from = 0
			if r.at.Last > 0 {
				since = time.Unix(0, r.at.LastTime+1)
			}
		}
	}
	answered := expectAnswer(0, r.forgetLag)
	r.cursor, err = openCursor(ctx, r.stream, r.source.cfg.Subjects, from, since)
	leastLag := answered()
	if err != nil {
		return err
	}
	r.setLag(max(int64(r.cursor.pending), leastLag))
	return nil
}

func (r *reader) setLag(lag int64) { r.feed.SetLags(map[string]int64{r.source.stream: lag}) }

// forgetLag says that the stream may have messages, so that watermarks wait for it.
func (r *reader) forgetLag() { r.setLag(1) }

// step emits what the job has room for.
func (r *reader) step(ctx context.Context) error {
	room, err := r.feed.Room(ctx)
	if err != nil {
		return err
	}
	answered := expectAnswer(fetchWait, r.forgetLag)
	defer answered()
	messages, next, err := r.cursor.take(ctx, fetchMessages, room)
	if err != nil {
		return err
	}
	// A consumer passes over expired messages without a word, so only the stream can tell.
	info, err := r.stream.Info(ctx)
	if err != nil {
		return err
	}
	lag := max(int64(r.cursor.pending), answered())
	if !info.Created.Equal(r.created) {
		return errors.New("the stream was replaced while it was being read")
	}
	from, lost := r.at, r.loss
	if r.fresh {
		from.Next, from.Last = next, 0
		if len(messages) > 0 {
			from.Next = messages[0].Sequence
		}
	} else {
		if len(messages) == 0 {
			next, err = r.inquest.pastRemoved(ctx, max(next, from.Next), info)
			if err != nil {
				return err
			}
		}
		lost, err = r.missed(ctx, holesIn(from.Next, next, messages), info)
		if err != nil {
			return err
		}
	}
	to := from.after(messages, next)
	to.Version, to.Created, to.Subjects = positionVersion, r.created.UnixNano(), r.source.cfg.Subjects
	if to.Next == r.at.Next && !r.fresh {
		r.setLag(lag)
	} else if err := r.feed.Emit(ctx, span{Partition: r.source.stream, From: from, To: to}, messages, lag); err != nil {
		return err
	}
	r.at, r.fresh, r.loss = to, false, nil
	r.inquest.advance(to, info)
	if lost != nil {
		countGap(r.feed, lost)
	}
	if r.cursor.pending == 0 {
		select {
		case <-ctx.Done():
		case <-time.After(linger):
		}
	}
	return nil
}

// missed returns the loss to count for the holes, if there is one and the job may go on.
func (r *reader) missed(ctx context.Context, holes []hole, info *jetstream.StreamInfo) (lost, err error) {
	verdict, err := r.inquest.judge(ctx, r.at, holes, info)
	switch {
	case verdict == nil:
		return nil, err
	case verdict.doubtful:
		return verdict.cause, nil
	}
	return verdict.cause, r.source.tolerate(verdict.cause)
}
