package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/testing/kafkatest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

// counter is the command, with topics and a checkpoint that stay the same from run to run.
type counter struct {
	*kafkatest.Cluster
	t                                 *testing.T
	binary, checkpoint, input, output string
}

func newCounter(t *testing.T, c *kafkatest.Cluster, binary, input string) counter {
	return counter{c, t, binary, t.TempDir(), input, c.Topic(2)}
}

func (c counter) start() *proctest.Process {
	return proctest.Start(c.t, c.binary, "-brokers", strings.Join(c.Brokers, ","), "-batch", "20ms",
		"-checkpoint", c.checkpoint, "-group", c.output, c.input, c.output)
}

// finish runs the command to the end of the input, and returns the last total of each word.
func (c counter) finish() map[string]int {
	p := c.start()
	c.Settled(c.input)
	end := c.End(c.input)
	p.Await("the end of the input", func() bool { return c.Progress(c.output) == end })
	p.Stop()
	totals := map[string]int{}
	for _, r := range c.Settled(c.output) {
		total, err := strconv.Atoi(string(r.Value))
		require.NoError(c.t, err)
		require.Greater(c.t, total, totals[string(r.Key)], "a total of %q was written twice", r.Key)
		totals[string(r.Key)] = total
	}
	return totals
}

func TestCommand(t *testing.T) {
	binary, cluster := proctest.Build(t, "."), kafkatest.Fake(t)
	c := newCounter(t, cluster, binary, cluster.Topic(2))

	t.Run("totals go on after a stop", func(t *testing.T) {
		c.Produce(c.input, 0, "to be or\r\n", "not  to\tbe")
		c.Send(&kgo.Record{Topic: c.input, Key: []byte("a tombstone")})
		assert.Equal(t, map[string]int{"to": 2, "be": 2, "or": 1, "not": 1}, c.finish())
		c.Produce(c.input, 1, "to do")
		assert.Equal(t, map[string]int{"to": 3, "be": 2, "or": 1, "not": 1, "do": 1}, c.finish())
	})

	for message, topics := range map[string][]string{
		"give the input topic and the output topic": {c.input},
		"are one topic":              {c.input, c.input},
		`there is no topic "absent"`: {"absent", cluster.Topic(1)},
	} {
		t.Run(message, func(t *testing.T) {
			p := proctest.Start(t, binary, append([]string{"-brokers", c.Brokers[0]}, topics...)...)
			assert.Equal(t, 1, p.Wait())
			assert.Contains(t, p.Stderr(), message)
		})
	}
}
