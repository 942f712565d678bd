package nats

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/dstream"
)

const ledgerVersion = 1

// entry is a commit as the ledger stores it, in JSON.
type entry struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Time    int64  `json:"time"` // in milliseconds since the Unix epoch
	Epoch   int64  `json:"epoch"`
}

// ledger is one output's subject in a stream that keeps the last message of each. A key-value bucket
// does not serve, as any replica may answer a read of it, and so with an old value.
type ledger struct {
	stream   string
	subject  string
	revision uint64 // the sequence of the subject's last message, or 0
}

func newLedger(name, target, output string) ledger {
	// A stream's name has no slash.
	return ledger{stream: name, subject: ledgerPrefix(name) + base64.RawURLEncoding.EncodeToString([]byte(target+"/"+output))}
}

func ledgerPrefix(name string) string { return "millrace.ledger." + name + "." }

// last returns the last commit. If the stream is missing, it makes it with so many replicas.
func (l *ledger) last(ctx context.Context, client *client, replicas int) (dstream.Commit, error) {
	stream, err := client.Stream(ctx, l.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = client.CreateStream(ctx, jetstream.StreamConfig{
			Name: l.stream, Subjects: []string{ledgerPrefix(l.stream) + "*"}, MaxMsgsPerSubject: 1, Replicas: replicas,
		})
	}
	if err != nil {
		return dstream.Commit{}, err
	}
	if cfg := stream.CachedInfo().Config; !takes(cfg.Subjects, l.subject) || cfg.MaxAge > 0 || cfg.AllowDirect {
		return dstream.Commit{}, permanentf("it must take the subjects %s*, and have neither a max age nor direct gets", ledgerPrefix(l.stream))
	}
	message, err := stream.GetLastMsgForSubject(ctx, l.subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return dstream.Commit{}, nil
	} else if err != nil {
		return dstream.Commit{}, err
	}
	var e entry
	err = json.Unmarshal(message.Data, &e)
	switch {
	case e.Version > ledgerVersion:
		return dstream.Commit{}, permanentf("%w: its entry has version %d, and this release reads %d", dstream.ErrNewerFormat, e.Version, ledgerVersion)
	case err != nil || e.Job == "":
		return dstream.Commit{}, permanentf("%w: message %d is no commit", dstream.ErrCorrupt, message.Sequence)
	}
	l.revision = message.Sequence
	return dstream.Commit{Job: e.Job, Time: time.UnixMilli(e.Time), Epoch: e.Epoch}, nil
}

// advance stores c, unless another process has stored a commit since last.
func (l *ledger) advance(ctx context.Context, client *client, c dstream.Commit) error {
	data, err := json.Marshal(entry{Version: ledgerVersion, Job: c.Job, Time: c.Time.UnixMilli(), Epoch: c.Epoch})
	if err != nil {
		return err
	}
	ack, err := client.Publish(ctx, l.subject, data, jetstream.WithExpectLastSequencePerSubject(l.revision))
	if err != nil {
		return fmt.Errorf("writing to the ledger %q: %w", l.stream, err)
	}
	l.revision = ack.Sequence
	return nil
}
