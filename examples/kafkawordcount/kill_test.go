//go:build integration

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/testing/kafkatest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

func TestIntegrationKillsAndABrokerRestartChangeNoTotal(t *testing.T) {
	const kills = 20
	binary, cluster, partitions := proctest.Build(t, "."), kafkatest.Real(t), 2
	c := newCounter(t, cluster, binary, cluster.Topic(partitions))
	random, want := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	// Each line has a word of its own, so that no lost line can hide behind a repeated one.
	lines := func() (records []*kgo.Record) {
		for range 200 {
			line := fmt.Sprintf("line%d all common%d", len(want), random.IntN(20))
			for word := range strings.FieldsSeq(line) {
				want[word]++
			}
			records = append(records, kafkatest.Records(c.input, random.Int32N(int32(partitions)), line)...)
		}
		return records
	}
	// awaitWrite returns as soon as the output has grown, which is mostly before the commit.
	awaitWrite := func(p *proctest.Process) {
		end := c.End(c.output)
		c.Send(lines()...)
		p.Await("output", func() bool { return c.End(c.output) > end })
	}

	for kill := range kills {
		if kill%4 == 0 {
			require.NoError(t, c.Begin(c.input, lines()...)(kgo.TryCommit))
			require.NoError(t, c.Begin(c.input, kafkatest.Records(c.input, 0, "aborted")...)(kgo.TryAbort))
		}
		if kill == kills/4 {
			partitions++
			c.Grow(c.input, partitions)
		}
		p := c.start()
		awaitWrite(p)
		if kill == kills/2 {
			c.Send(lines()...)
			c.Restart()
			c.Send(lines()...)
			end := c.End(c.input)
			p.Await("the same process to go on", func() bool { return c.Progress(c.output) == end })
		}
		if kill%2 == 1 {
			c.Send(lines()...)
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) // to any point of the next batches
		}
		p.Kill()
	}

	clean := newCounter(t, cluster, binary, c.input).finish()
	assert.Equal(t, want, clean)
	assert.Equal(t, clean, c.finish())
}
