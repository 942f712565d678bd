//go:build linux

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLedgerAcceptsOnlyCountsThatRiseToTheRightOne(t *testing.T) {
	for name, c := range map[string]struct {
		before, after []string // the rows, around the end of the window
		settled       bool
		fault         string
	}{
		"one row":          {after: []string{"10,3"}, settled: true},
		"updates":          {before: []string{"10,1"}, after: []string{"10,2", "10,3"}, settled: true},
		"right in advance": {before: []string{"10,3"}, settled: true},
		"too low":          {after: []string{"10,2"}},
		"too high":         {after: []string{"10,4"}, fault: "says 4"},
		"too high earlier": {before: []string{"10,4"}, fault: "says 4"},
		"twice":            {after: []string{"10,3", "10,3"}, fault: "after one of 3"},
		"garbled":          {after: []string{"ten"}, fault: `row "ten"`},
	} {
		l := newLedger()
		take := func(rows []string) {
			for _, row := range rows {
				l.take([]byte("a"), []byte(row), time.Now())
			}
		}
		take(c.before)
		l.expect(10, []string{"a"}, []int{3}, time.Time{})
		take(c.after)
		settled, err := l.settled()
		if c.fault != "" {
			require.ErrorContains(t, err, c.fault, name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, c.settled, settled, name)
	}
}
