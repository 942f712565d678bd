package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/dstream"
)

// ErrExpired says that messages are gone which the job has yet to read or replay. The error names the
// stream and the sequences. See [SourceConfig.SkipExpired].
var ErrExpired = errors.New("messages are gone")

const positionVersion = 1

// position is a place in a stream. Checkpoints store it, so its fields are part of their format.
// Times are nanoseconds since the Unix epoch.
type position struct {
	Version  int
	Created  int64    // when the stream was, which tells it from another of its name
	Next     uint64   // the sequence at which to go on
	Subjects []string // the filter that led here, for a replay
	Messages uint64   // emitted so far, by which a replay knows whether it found them all
	Last     uint64   // the sequence of the last of them, or 0
	LastTime int64    // and its time
}

// after returns the position that follows messages, which are all there are before next.
func (p position) after(messages []Message, next uint64) position {
	p.Next = max(p.Next, next)
	if n := len(messages); n > 0 {
		p.Messages += uint64(n)
		p.Last, p.LastTime = messages[n-1].Sequence, messages[n-1].Timestamp.UnixNano()
	}
	return p
}

// diverged returns a loss unless the stream is still the one in which p was reached. A server that
// loses its latest messages, in a power cut or by a restore, hands their sequences out again.
func (p position) diverged(ctx context.Context, stream openStream) (lost, err error) {
	if p.Version > positionVersion {
		return nil, permanentf("%w: the position has version %d, and this release reads %d", dstream.ErrNewerFormat, p.Version, positionVersion)
	}
	info := stream.CachedInfo()
	var same, replaced bool // the last message read
	if p.Last > 0 && p.Last <= info.State.LastSeq {
		stored, err := p.lastStoredAt(ctx, stream)
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, err
		}
		same = err == nil && stored.UnixNano() == p.LastTime
		replaced = err == nil && !same
	}
	switch {
	case info.Created.UnixNano() != p.Created && !same:
		return fmt.Errorf("%w: those from sequence %d on, as the stream was deleted and created again at %s",
			ErrExpired, p.Next, info.Created.UTC().Format(time.RFC3339)), nil
	case info.State.LastSeq+1 < p.Next:
		return fmt.Errorf("%w: the server has lost sequences %d to %d", ErrExpired, info.State.LastSeq+1, p.Next-1), nil
	case replaced:
		return fmt.Errorf("%w: the server has lost sequence %d, and stored another message under it", ErrExpired, p.Last), nil
	}
	return nil, nil
}

// lastStoredAt returns the time of the message that now has the sequence Last.
func (p position) lastStoredAt(ctx context.Context, stream openStream) (time.Time, error) {
	cfg := stream.CachedInfo().Config
	if cfg.AllowDirect {
		// A direct get may be all that the user is allowed, but the message's own headers can garble its answer.
		last, err := stream.GetMsg(ctx, p.Last)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return time.Time{}, err
		}
		if err == nil && last.Time.UnixNano() == p.LastTime {
			return last.Time, nil
		}
	}
	return stream.client.storedAt(ctx, cfg.Name, p.Last)
}
