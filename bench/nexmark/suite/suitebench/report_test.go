//go:build linux

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRatiosAreToTheBestPeerThatRanTheQuery(t *testing.T) {
	const s = time.Second
	var table strings.Builder
	require.NoError(t, writeTable(&table, []*engine{{name: "a"}, {name: "b"}, {name: "ours"}}, 8e6, []row{
		{0, []cost{{4 * s, 16 * s}, {2 * s, 32 * s}, {s, 2 * s}}},
		{1, []cost{{8 * s, 4 * s}, {}, {s, 2 * s}}},
		{6, []cost{{}, {}, {s, 2 * s}}},
	}))
	lines := strings.Split(table.String(), "\n")
	require.Equal(t, strings.Fields("0 2.00 4.00 8.00 2.00 0.50 0.25 4.00 8.00"), strings.Fields(lines[2]))
	require.Equal(t, strings.Fields("6 - - 8.00 - - - 4.00 -"), strings.Fields(lines[4]))
	require.Equal(t, "events/s: a geometric mean of 4.0 over 2 queries, the least 2.0", lines[5])
}
