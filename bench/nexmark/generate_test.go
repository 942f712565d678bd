package nexmark

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSeedFixesTheEvents(t *testing.T) {
	events := Generate(1, 500, 100)
	all := slices.Collect(events)
	assert.Equal(t, all, slices.Collect(events), "a second pass")
	assert.Equal(t, all[:123], slices.Collect(Generate(1, 123, 100)), "a smaller count")
	assert.NotEqual(t, all, slices.Collect(Generate(2, 500, 100)), "another seed")
}

func TestProportionsAndHotKeys(t *testing.T) {
	var people, auctions, bids, hotSellers, hotAuctions, hotBidders float64
	var times []int64
	for event := range Generate(1, 100_000, 10_000) {
		switch e := event.(type) {
		case Person:
			people++
			times = append(times, e.Time)
		case Auction:
			auctions++
			times = append(times, e.Time)
			if e.Seller%hotSpan == 0 {
				hotSellers++
			}
		case Bid:
			bids++
			times = append(times, e.Time)
			if e.Auction%hotSpan == 0 {
				hotAuctions++
			}
			if e.Bidder%hotSpan == 1 {
				hotBidders++
			}
		}
	}
	assert.Equal(t, []float64{2_000, 6_000, 92_000}, []float64{people, auctions, bids})
	assert.InDelta(t, 0.75, hotSellers/auctions, 0.02)
	assert.InDelta(t, 0.5, hotAuctions/bids, 0.02)
	assert.InDelta(t, 0.75, hotBidders/bids, 0.02)
	assert.True(t, slices.IsSorted(times))
	assert.EqualValues(t, 9_999, times[len(times)-1]-times[0])
}

func TestFileFormat(t *testing.T) {
	var file strings.Builder
	require.NoError(t, WriteEvents(&file, slices.Values([]Event{
		Person{Time: 1, ID: 2, Name: "Bo Elm", City: "Salem", State: "OR"},
		Auction{Time: 1, ID: 2, Seller: 3, Category: 4, InitialBid: 5, Reserve: 6, Expires: 7, Item: "lamp"},
		Bid{Time: 1, Auction: 2, Bidder: 3, Price: 4},
	})))
	assert.Equal(t, "P,1,2,Bo Elm,Salem,OR\nA,1,2,3,4,5,6,7,lamp\nB,1,2,3,4\n", file.String())
}
