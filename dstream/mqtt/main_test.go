package mqtt_test

import (
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/mqtt"
	"github.com/millrace/millrace/dstream/streamtest"
)

// commands are what the test binary can run as, for tests that need a process to kill.
var commands = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		goleak.VerifyTestMain(m)
	} else if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

// patience bounds every wait. It is long so that a loaded machine fails no test.
const patience = time.Minute

// reading is a job that records a source's messages.
type reading struct {
	*streamtest.Pipeline
	*streamtest.Recording[mqtt.Message]
	t   *testing.T
	log *strings.Builder // of the source, which writes only within a batch
}

func read(t *testing.T, cfg mqtt.SourceConfig, options ...dstream.Option) reading {
	if options == nil {
		options = []dstream.Option{dstream.WithCheckpoint(t.TempDir())}
	}
	return readOn(t, streamtest.New(time.Second, options...), cfg)
}

func readOn(t *testing.T, p *streamtest.Pipeline, cfg mqtt.SourceConfig) reading {
	t.Cleanup(func() { _ = p.Crash() })
	warnings := new(strings.Builder)
	cfg.Logger = slog.New(slog.NewTextHandler(warnings, nil))
	return reading{p, streamtest.Record(mqtt.Source(p.Context(), cfg)), t, warnings}
}

// until runs batches, with pauses in which the broker can answer, until done or the job fails.
func (r reading) until(done func() bool) error {
	r.t.Helper()
	for deadline, pause := time.Now().Add(patience), time.Millisecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "gave up waiting, with %d messages", len(r.Records()))
		if err := r.Advance(1); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

func (r reading) failure() error { return r.until(func() bool { return false }) }

func (r reading) texts() (texts []string) {
	for _, m := range r.Records() {
		texts = append(texts, string(m.Payload))
	}
	return texts
}

// expect runs until the job has as many messages in all as want has, and compares.
func (r reading) expect(want ...string) {
	r.t.Helper()
	require.NoError(r.t, r.until(func() bool { return len(r.Records()) >= len(want) }))
	require.Equal(r.t, want, r.texts())
}
