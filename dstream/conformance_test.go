package dstream_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/conformance"
)

func TestSparkConformance(t *testing.T) {
	cases, err := conformance.Load(cmp.Or(os.Getenv("MILLRACE_CONFORMANCE"), "testdata/conformance/operators.jsonl"))
	require.NoError(t, err)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			for _, workers := range []int{1, 4} {
				p := streamtest.New(c.Interval(), dstream.WithWorkers(workers))
				run, err := c.Build(p.Context())
				require.NoError(t, err)
				started := p.Start()
				if started == nil {
					assert.NoError(t, p.Advance(c.Batches), "%d workers", workers)
				}
				assert.NoError(t, run.Check(started), "%d workers", workers)
				assert.NoError(t, p.Close(), "%d workers", workers)
			}
		})
	}
}
