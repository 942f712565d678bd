package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/bench/nexmark"
)

func TestEveryFieldIsChecked(t *testing.T) {
	for _, line := range []string{"", "B", "X,1", "B,1,2,3,4", "B,1,2,3,4,c,u,e,more", "B,1,2x,3,4,c,u,e", "A,1,2,3,4,5,x,7,i,d,e", "P,1,2,n,c,s"} {
		assert.Panics(t, func() { new(event).parse(line) }, line)
	}
}

func TestEventsHaveTheirUsualSizes(t *testing.T) {
	var text bytes.Buffer
	require.NoError(t, nexmark.WriteEvents(&text, nexmark.Full(1, nexmark.Generate(1, 10_000, 1000))))
	sizes, counts := map[byte]float64{}, map[byte]float64{}
	for line := range strings.Lines(text.String()) {
		var e event
		e.parse(strings.TrimSuffix(line, "\n"))
		p, a := e.person, e.auction
		numbers := map[byte]int{'P': 1, 'A': 6, 'B': 4}[e.kind]
		sizes[e.kind] += float64(8*numbers + len(p.Name+p.City+p.State+p.Email+p.Card+p.Extra+a.Item+a.Description+a.Extra+e.bid.Extra))
		counts[e.kind]++
	}
	for kind, want := range map[byte]int{'P': 200, 'A': 500, 'B': 100} {
		assert.InEpsilon(t, want, sizes[kind]/counts[kind], 0.02, "%c", kind)
	}
}

// The events span too few hours to reach each of these.
func TestTimeOfDay(t *testing.T) {
	for hour, want := range map[int]string{6: "nightTime", 7: "otherTime", 8: "dayTime", 18: "dayTime", 19: "otherTime", 20: "nightTime"} {
		assert.Equal(t, want, timeOfDay(hour))
	}
}
