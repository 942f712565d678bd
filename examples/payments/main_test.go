package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func line(order, clock string) string {
	return fmt.Sprintf(`{"order":%q,"time":"2026-01-02T%sZ"}`, order, clock)
}

func TestOnlyOrdersWithNoPaymentInTimeAreReported(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	orders := streamtest.Batches(p,
		[]string{line("just in time", "10:00:00"), line("too late", "10:00:00"), "", line("never", "10:01:00")},
		[]string{line("open", "10:30:00")})
	payments := streamtest.Batches(p, nil,
		[]string{line("just in time", "10:15:00"), line("too late", "10:15:01"), line("unknown", "10:30:00")})
	got := streamtest.Record(dstream.Map(unpaid(orders, payments), event.order))
	require.NoError(t, p.Run(1))
	require.Empty(t, got.Records())
	require.NoError(t, p.Run(1))
	require.ElementsMatch(t, []string{"too late", "never"}, got.Records())
}

func TestBadLineEndsTheJobAndIsNamed(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Record(unpaid(streamtest.Batches[string](p), streamtest.Batches(p, []string{`{"order":"A17"}`})))
	require.ErrorContains(t, p.Run(1), `A17\"}": no "order" or no "time"`)
}
