//go:build integration

package mqtt_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/cluster"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/mqtt"
	"github.com/millrace/millrace/internal/testing/proctest"
	"github.com/millrace/millrace/rdd"
)

var kills = flag.Int("kills", 10, "how often to kill the job that runs in one process")

func init() { commands["job"] = firstsJob }

// firstsJob prints each payload when its state first sees it, and how many it has seen with that one.
// With a third argument it is a node of a cluster.
func firstsJob(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client, checkpoint := args[0], args[1]
	options := []dstream.Option{dstream.WithCheckpoint(checkpoint), dstream.WithWorkers(2)}
	if len(args) > 2 {
		options = append(options, dstream.WithCluster(cluster.Config{
			Etcd: []string{os.Getenv("MILLRACE_ETCD")}, Name: client, Address: args[2], Lease: 2 * time.Second,
		}))
	}
	job := dstream.NewContext(20*time.Millisecond, options...)
	messages := mqtt.Source(job, mqtt.SourceConfig{URL: os.Getenv("MILLRACE_MQTT"), ClientID: client, Topics: []string{client + "/#"}, InFlight: 32})
	keyed := dstream.Map(messages, func(m mqtt.Message) dstream.Pair[string, string] { return dstream.KV(m.Topic, string(m.Payload)) })
	firsts, _ := dstream.MapWithState(keyed, func(_, text string, state *dstream.State[map[string]bool]) (string, bool) {
		seen, ok := state.Get()
		if !ok {
			seen = map[string]bool{}
		}
		again := seen[text]
		seen[text] = true
		state.Update(seen)
		return fmt.Sprintf("%s of %d;", text, len(seen)), !again
	})
	firsts.ForeachRDD(func(ctx context.Context, r *rdd.RDD[string], _ time.Time) error {
		lines, err := r.Collect(ctx)
		fmt.Print(strings.Join(lines, ""))
		return err
	})
	return job.Run(ctx)
}

// killing sends the numbers from 1 on, so a job that has lost none prints each as "N of N".
type killing struct {
	*broker
	t          *testing.T
	checkpoint string
	sent       int
}

func newKilling(t *testing.T) *killing {
	k := &killing{broker: newBroker(t), t: t, checkpoint: t.TempDir(), sent: 1}
	k.publish(paho.Publish{Topic: "a", QoS: 1, Retain: true, Payload: []byte("1")})
	return k
}

func (k *killing) start(address ...string) *proctest.Process {
	return proctest.Start(k.t, os.Args[0], append([]string{"job", k.cfg.ClientID, k.checkpoint}, address...)...)
}

func (k *killing) arrive(count int) {
	k.send("a", numbers(k.sent+1, k.sent+1+count)...)
	k.sent += count
}

// expectAll waits for one of the processes to print the last number.
func (k *killing) expectAll(processes ...*proctest.Process) {
	var printed string
	processes[0].Await("the last message", func() bool {
		printed = ";"
		for _, p := range processes {
			printed += p.Stdout()
		}
		return strings.Contains(printed, fmt.Sprintf(";%d of ", k.sent))
	})
	require.True(k.t, strings.Contains(printed, fmt.Sprintf(";%[1]d of %[1]d;", k.sent)), "the output ends in %s", printed[max(0, len(printed)-60):])
}

func TestIntegrationKillsLoseNothing(t *testing.T) {
	k, random := newKilling(t), rand.New(rand.NewPCG(1, 2))
	p := k.start()
	k.expectAll(p)
	for range *kills {
		p.Kill()
		k.arrive(500)
		p = k.start()
		p.Await("some output", func() bool { return p.Stdout() != "" })
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) // spreads the kills over a batch
	}
	k.arrive(1)
	k.expectAll(p)
	p.Stop()
	assert.NotContains(t, p.Stderr(), "gap")
}

func TestIntegrationTheSessionMovesToANodeThatLives(t *testing.T) {
	require.NotEmpty(t, os.Getenv("MILLRACE_ETCD"), `run "scripts/servers start etcd" and eval "$(scripts/servers env)"`)
	k := newKilling(t)
	older := k.start("127.0.0.1:0")
	k.expectAll(older)
	for range 2 {
		newer := k.start("127.0.0.1:0")
		newer.AwaitLog(`nodes=2`)
		k.arrive(500)
		older.Kill()
		k.arrive(1)
		k.expectAll(newer)
		older = newer
	}
	older.Stop()
}
