package nats

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A consumer passes over missing sequences without a word, and the server keeps no record of why they
// are missing. So the verdict on a hole follows from the stream's settings and state.

// hole is the sequences from from up to to, which a consumer has passed over.
type hole struct{ from, to uint64 }

func (h hole) String() string { return fmt.Sprintf("sequences %d to %d", h.from, h.to-1) }

// holesIn returns what messages leave out between from and to. A message that replaces all before it
// stands for them.
func holesIn(from, to uint64, messages []Message) (holes []hole) {
	for i := range messages {
		m := &messages[i]
		if m.Sequence > from && m.Header.Get(jetstream.MsgRollup) != jetstream.MsgRollupAll {
			holes = append(holes, hole{from, m.Sequence})
		}
		from = m.Sequence + 1
	}
	if from < to {
		holes = append(holes, hole{from, to})
	}
	return holes
}

// verdict tells of messages that the job did not get.
type verdict struct {
	cause error
	// doubtful says that they may never have been meant for the job, or were deleted on purpose. That
	// is counted, and does not end the job.
	doubtful bool
}

func doubt(format string, args ...any) *verdict { return &verdict{fmt.Errorf(format, args...), true} }

// keepsLatest reports whether a stream is a table, in which a message replaces an earlier one of its subject.
func keepsLatest(cfg jetstream.StreamConfig) bool {
	return !cfg.DiscardNewPerSubject && (cfg.MaxMsgsPerSubject == 1 || cfg.MaxMsgsPerSubject > 1 && strings.HasPrefix(cfg.Name, "KV_"))
}

// skipsSequences reports whether a stream is a mirror that has the sequences of only some of its origin's messages.
func skipsSequences(cfg jetstream.StreamConfig) bool {
	return cfg.Mirror != nil && (cfg.Mirror.FilterSubject != "" || len(cfg.Mirror.SubjectTransforms) > 0)
}

// inquest gives the verdicts for one reader.
type inquest struct {
	stream   jetstream.Stream
	filtered bool      // the consumer leaves out subjects
	unread   time.Time // no unread message is older, by the server's clock
	first    uint64    // the stream's oldest sequence at the step before, or 0

	deleted   []uint64  // sequences after the oldest, in order
	deletedIn [2]uint64 // the oldest sequence and the count of deleted ones, when they were listed
	askAgain  time.Time
}

// judge returns the loss in the holes that follow a position, or nil. info is from after they were passed.
func (q *inquest) judge(ctx context.Context, at position, holes []hole, info *jetstream.StreamInfo) (*verdict, error) {
	if len(holes) == 0 {
		return nil, nil
	}
	cfg, first := info.Config, info.State.FirstSeq
	head := hole{holes[0].from, min(holes[0].to, first)} // before the oldest message
	atHead := head.from < head.to
	switch {
	case atHead && !skipsSequences(cfg) && (!keepsLatest(cfg) || info.State.Msgs == 0):
		return &verdict{cause: fmt.Errorf("%w: %v have expired or were purged", ErrExpired, head)}, nil
	case skipsSequences(cfg) || keepsLatest(cfg):
		if cfg.AllowMsgTTL || atHead && (q.limitReached(info) || q.purged(at, info)) {
			return doubt("%v are missing, and may have had messages that expired", holes[0]), nil
		}
		return nil, nil
	case q.filtered:
		return q.judgeFiltered(ctx, holes, info)
	case cfg.AllowMsgTTL:
		return &verdict{cause: fmt.Errorf("%w: %v have outlived their TTL or were deleted", ErrExpired, holes[0])}, nil
	}
	return doubt("%v were deleted, purged or replaced before they were read", holes[0]), nil
}

// limitReached reports whether the stream's limits may have removed unread messages.
func (q *inquest) limitReached(info *jetstream.StreamInfo) bool {
	cfg, state := info.Config, info.State
	aged := cfg.MaxAge > 0 && (info.TimeStamp.IsZero() || info.TimeStamp.Sub(q.unread) >= cfg.MaxAge)
	full := cfg.MaxMsgs > 0 && int64(state.Msgs) >= cfg.MaxMsgs || cfg.MaxBytes > 0 && int64(state.Bytes) > cfg.MaxBytes/2
	return aged || full && cfg.Discard == jetstream.DiscardOld
}

// purged reports whether the last message read has just gone, though neither age nor another replaces it.
func (q *inquest) purged(at position, info *jetstream.StreamInfo) bool {
	return !keepsLatest(info.Config) && info.Config.MaxAge == 0 && at.Last > 0 && q.first <= at.Last
}

// mostDeleted is the longest list of deleted sequences to ask for. It comes as one message.
const mostDeleted = 1 << 20

// listDeleted brings q.deleted up to date, unless that would take too long.
func (q *inquest) listDeleted(ctx context.Context, info *jetstream.StreamInfo) error {
	state := [2]uint64{info.State.FirstSeq, uint64(info.State.NumDeleted)}
	if info.State.NumDeleted == 0 || info.State.NumDeleted > mostDeleted || state == q.deletedIn || time.Now().Before(q.askAgain) {
		return nil
	}
	asked := time.Now()
	details, err := q.stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil {
		return err
	}
	const rest = 10 // so that a long list takes a tenth of the time at most
	q.deleted, q.deletedIn, q.askAgain = details.State.Deleted, state, time.Now().Add(rest*time.Since(asked))
	slices.Sort(q.deleted)
	return nil
}

// pastRemoved returns the first sequence from next on that may still bring a message. A consumer that
// has nothing to deliver does not say that it has passed any.
func (q *inquest) pastRemoved(ctx context.Context, next uint64, info *jetstream.StreamInfo) (uint64, error) {
	next = max(next, info.State.FirstSeq)
	if next > info.State.LastSeq || keepsLatest(info.Config) || skipsSequences(info.Config) {
		return next, nil
	}
	if err := q.listDeleted(ctx, info); err != nil {
		return 0, err
	}
	i, _ := slices.BinarySearch(q.deleted, next)
	for ; i < len(q.deleted) && q.deleted[i] == next; i++ {
		next++
	}
	return next, nil
}

// judgeFiltered looks for deleted messages among those that a filter may have left out.
func (q *inquest) judgeFiltered(ctx context.Context, holes []hole, info *jetstream.StreamInfo) (*verdict, error) {
	if err := q.listDeleted(ctx, info); err != nil {
		return nil, err
	}
	for _, h := range holes {
		if i, _ := slices.BinarySearch(q.deleted, h.from); i < len(q.deleted) && q.deleted[i] < h.to {
			return doubt("sequence %d was deleted before it was read, and may have had one of the Subjects", q.deleted[i]), nil
		}
	}
	return nil, nil
}

// advance notes that the reader has reached a position.
func (q *inquest) advance(at position, info *jetstream.StreamInfo) {
	q.first = info.State.FirstSeq
	if at.Next > info.State.LastSeq {
		q.unread = info.TimeStamp
	} else if last := time.Unix(0, at.LastTime); last.After(q.unread) {
		q.unread = last
	}
}
