//go:build integration

package nats_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/internal/testing/proctest"
)

func init() { commands["server"], commands["job"] = serverProcess, rankJob }

func serverProcess(args []string) error {
	s, err := serve(server.Options{Port: must(strconv.Atoi(args[0])), StoreDir: args[1]})
	if err == nil {
		log.Print("listening")
		s.WaitForShutdown()
	}
	return err
}

// rankJob says of each message in IN which of its subject's it is.
func rankJob(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	url, target, checkpoint := args[0], args[1], args[2]
	job := dstream.NewContext(20*time.Millisecond, dstream.WithCheckpoint(checkpoint), dstream.WithWorkers(2))
	keyed := dstream.Map(nats.Source(job, nats.SourceConfig{URL: url, Stream: "IN"}), func(m nats.Message) dstream.Pair[string, string] {
		return dstream.KV(m.Subject, string(m.Data))
	})
	// The rank is part of the id, so that the stream hides no message that the source gives twice.
	ranked, _ := dstream.MapWithState(keyed, func(subject, text string, seen *dstream.State[int]) (string, bool) {
		n, _ := seen.Get()
		seen.Update(n + 1)
		return fmt.Sprint(text, " ", subject, " ", n+1), true
	})
	ranked.WriteTo(nats.Sink(nats.SinkConfig{URL: url, Stream: target}, func(line string, _ time.Time) (string, nats.Message) {
		return line, nats.Message{Subject: target, Data: []byte(line)}
	}))
	return job.Run(ctx)
}

func TestIntegrationKilledJobEqualsACleanRun(t *testing.T) {
	const kills, perRound = 20, 1000
	base, err := strconv.Atoi(os.Getenv("MILLRACE_BASE_PORT"))
	require.NoError(t, err, `run: eval "$(scripts/servers env)"`)
	port, store := strconv.Itoa(base+5), t.TempDir()
	url, b := "nats://127.0.0.1:"+port, &broker{t: t}
	startServer := func() *proctest.Process {
		p := proctest.Start(t, os.Args[0], "server", port, store)
		p.AwaitLog("listening")
		conn, err := natsgo.Connect(url, natsgo.NoReconnect(), natsgo.Timeout(patience))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		b.JetStream, err = jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
		require.NoError(t, err)
		return p
	}
	serving := startServer()
	b.create(in)
	for _, name := range []string{"KILLED", "CLEAN"} {
		b.create(jetstream.StreamConfig{Name: name, Duplicates: time.Hour})
	}
	count := func(name string) int { return int(b.stream(name).CachedInfo().State.Msgs) }
	random, sent := rand.New(rand.NewPCG(1, 2)), 0
	arrive := func() {
		for range perRound {
			b.send(fmt.Sprint("in.", random.IntN(50)), fmt.Sprint(sent))
			sent++
		}
	}
	start := func(target, checkpoint string) *proctest.Process {
		return proctest.Start(t, os.Args[0], "job", url, target, checkpoint)
	}

	checkpoint, partial := t.TempDir(), 0
	for round := range kills {
		before := count("KILLED")
		arrive()
		p := start("KILLED", checkpoint)
		p.Await("a message to be stored", func() bool { return count("KILLED") > before })
		if round == kills/2 {
			serving.Kill()
			serving = startServer()
			arrive()
			p.Await("the job to outlive the server", func() bool { return count("KILLED") >= sent })
		}
		time.Sleep(time.Duration(random.IntN(round*round*100+1)) * time.Microsecond) // spreads the kills over a batch
		p.Kill()
		if count("KILLED") < sent {
			partial++
		}
	}
	t.Logf("%d of %d kills left output to be written", partial, kills)

	finish := func(target, checkpoint string) []string {
		p := start(target, checkpoint)
		p.Await("the last message", func() bool { return count(target) >= sent })
		p.Stop()
		return slices.Sorted(slices.Values(b.texts(target)))
	}
	arrive()
	got, want := finish("KILLED", checkpoint), finish("CLEAN", t.TempDir())
	require.Len(t, want, sent)
	assert.Equal(t, want, got)
}
