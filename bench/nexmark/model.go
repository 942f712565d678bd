package nexmark

import (
	"fmt"
	"iter"
)

// Lengths of time, in milliseconds.
const (
	windowWidth = 10_000
	windowSlide = 2_000
	sessionGap  = 10_000
)

// Models maps a query's number to a function that gives its rows, in any order. The functions are
// meant to be plainly right rather than fast: they keep every window until the input ends.
var Models = map[int]func(iter.Seq[Event]) []string{
	5:  hotItems,
	7:  highestBids,
	8:  newSellers,
	11: bidderSessions,
}

// windowKey is an id within the window that ends at end.
type windowKey struct{ end, id int64 }

// nextMultiple returns the first multiple of step that is later than time.
func nextMultiple(time, step int64) int64 { return time - time%step + step }

func bids(events iter.Seq[Event]) iter.Seq[Bid] {
	return func(yield func(Bid) bool) {
		for event := range events {
			if bid, ok := event.(Bid); ok && !yield(bid) {
				return
			}
		}
	}
}

func hotItems(events iter.Seq[Event]) []string {
	counts := map[windowKey]int64{}
	for bid := range bids(events) {
		for end := nextMultiple(bid.Time, windowSlide); end-windowWidth <= bid.Time; end += windowSlide {
			counts[windowKey{end, bid.Auction}]++
		}
	}
	most := map[int64]int64{}
	for key, count := range counts {
		most[key.end] = max(most[key.end], count)
	}
	var rows []string
	for key, count := range counts {
		if count == most[key.end] {
			rows = append(rows, fmt.Sprintf("%d,%d,%d", key.end, key.id, count))
		}
	}
	return rows
}

func highestBids(events iter.Seq[Event]) []string {
	highest := map[int64]int64{}
	for bid := range bids(events) {
		end := nextMultiple(bid.Time, windowWidth)
		highest[end] = max(highest[end], bid.Price)
	}
	var rows []string
	for bid := range bids(events) {
		if end := nextMultiple(bid.Time, windowWidth); bid.Price == highest[end] {
			rows = append(rows, fmt.Sprintf("%d,%d,%d,%d,%d", end, bid.Auction, bid.Bidder, bid.Price, bid.Time))
		}
	}
	return rows
}

func newSellers(events iter.Seq[Event]) []string {
	names := map[windowKey]string{}
	sold := map[windowKey]bool{}
	for event := range events {
		switch e := event.(type) {
		case Person:
			names[windowKey{nextMultiple(e.Time, windowWidth), e.ID}] = e.Name
		case Auction:
			sold[windowKey{nextMultiple(e.Time, windowWidth), e.Seller}] = true
		}
	}
	var rows []string
	for key, name := range names {
		if sold[key] {
			rows = append(rows, fmt.Sprintf("%d,%d,%s", key.end, key.id, name))
		}
	}
	return rows
}

func bidderSessions(events iter.Seq[Event]) []string {
	timesOf := map[int64][]int64{}
	for bid := range bids(events) {
		timesOf[bid.Bidder] = append(timesOf[bid.Bidder], bid.Time)
	}
	var rows []string
	for bidder, times := range timesOf {
		first := 0
		for i, time := range times {
			if end := time + sessionGap; i == len(times)-1 || times[i+1] >= end {
				rows = append(rows, fmt.Sprintf("%d,%d,%d,%d", times[first], end, bidder, i+1-first))
				first = i + 1
			}
		}
	}
	return rows
}
