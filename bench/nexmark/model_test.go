package nexmark

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func answer(query int, events ...Event) []string { return Models[query](slices.Values(events)) }

func TestHotItemsSlideAndKeepTies(t *testing.T) {
	rows := answer(5,
		Auction{Time: 10_000, ID: 9},
		Bid{Time: 10_000, Auction: 1},
		Bid{Time: 11_999, Auction: 2},
		Bid{Time: 12_000, Auction: 2},
	)
	assert.ElementsMatch(t, []string{
		"12000,1,1", "12000,2,1", "14000,2,2", "16000,2,2", "18000,2,2", "20000,2,2", "22000,2,1",
	}, rows)
}

func TestHighestBidsKeepTies(t *testing.T) {
	rows := answer(7,
		Bid{Time: 0, Auction: 1, Bidder: 5, Price: 70},
		Bid{Time: 5, Auction: 1, Bidder: 6, Price: 60},
		Bid{Time: 9_999, Auction: 2, Bidder: 7, Price: 70},
		Bid{Time: 10_000, Auction: 2, Bidder: 8, Price: 10},
	)
	assert.ElementsMatch(t, []string{"10000,1,5,70,0", "10000,2,7,70,9999", "20000,2,8,10,10000"}, rows)
}

func TestNewSellersSellInTheWindowTheyJoined(t *testing.T) {
	rows := answer(8,
		Auction{Time: 0, Seller: 1},
		Person{Time: 1, ID: 1, Name: "sold first"},
		Person{Time: 2, ID: 2, Name: "sold twice"},
		Person{Time: 3, ID: 3, Name: "sold late"},
		Person{Time: 4, ID: 4, Name: "only bid"},
		Bid{Time: 5, Bidder: 4},
		Auction{Time: 6, Seller: 2},
		Auction{Time: 9_999, Seller: 2},
		Auction{Time: 10_000, Seller: 3},
	)
	assert.ElementsMatch(t, []string{"10000,1,sold first", "10000,2,sold twice"}, rows)
}

func TestSessionEndsAfterAWholeGap(t *testing.T) {
	rows := answer(11,
		Bid{Time: 0, Bidder: 1},
		Bid{Time: 5_000, Bidder: 2},
		Bid{Time: 9_999, Bidder: 1},
		Bid{Time: 19_999, Bidder: 1},
	)
	assert.ElementsMatch(t, []string{"0,19999,1,2", "19999,29999,1,1", "5000,15000,2,1"}, rows)
}
