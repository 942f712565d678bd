package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/streamtest"
)

func TestWordsRiseAndLeaveWithTheWindow(t *testing.T) {
	p := streamtest.New(time.Second)
	got := streamtest.Record(ranking(streamtest.Batches(p, []string{"b a b"}, []string{"a a c"}), 2*time.Second, time.Second))
	require.NoError(t, p.Run(4))
	require.Equal(t, "[[(b,2) (a,1)] [(a,3) (b,2) (c,1)] [(a,2) (c,1)] []]", fmt.Sprint(got.Batches()))
}
