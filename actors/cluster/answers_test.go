package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/conformance"
	"github.com/millrace/millrace/internal/testing/eventcases"
)

func TestSparkConformanceOnThreeNodes(t *testing.T) {
	cases, err := conformance.Load("../../dstream/testdata/conformance/operators.jsonl")
	require.NoError(t, err)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.Interval())
			build := func(p *streamtest.Pipeline) *conformance.Run {
				run, err := c.Build(p.Context())
				require.NoError(t, err)
				return run
			}
			want, err := c.Want()
			require.NoError(t, err)
			if want.Refused {
				p := s.node()
				run := build(p)
				require.NoError(t, run.Check(p.Start()))
				return
			}
			leader, run := start(s, 3, build)
			require.NoError(t, leader.Advance(c.Batches))
			require.NoError(t, run.Check(nil))
		})
	}
}

func TestEventTimeOnThreeNodes(t *testing.T) {
	cases, err := eventcases.Spark()
	require.NoError(t, err)
	for seed := range 6 {
		c := rapid.Custom(eventcases.Random).Example(seed)
		c.Name = fmt.Sprint("seed ", seed)
		cases = append(cases, c)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			leader, outcome := start(newSite(t, eventcases.Interval), 3, func(p *streamtest.Pipeline) func() eventcases.Outcome {
				return c.Build(p.Context())
			})
			require.NoError(t, leader.Advance(len(c.Left)))
			require.Equal(t, c.Model(), outcome())
		})
	}
}
