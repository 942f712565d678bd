package main

import (
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/table"
)

// This file has the queries that keep a report of all bids up to date.

const dayLength = int64(24 * time.Hour / time.Millisecond)

func dayName(day int64) string { return time.UnixMilli(day * dayLength).UTC().Format(time.DateOnly) }

// byBand has a count for all bids, and then one for each of three bands of prices.
type byBand [4]int64

func (c *byBand) count(price int64) {
	c[0]++
	switch {
	case price < 10_000:
		c[1]++
	case price < 1_000_000:
		c[2]++
	default:
		c[3]++
	}
}

type (
	channelDay struct {
		Channel string
		Day     int64
	}
	// party is a bidder or an auction, on a channel and a day.
	party struct {
		On       channelDay
		ID       int64
		IsBidder bool
	}
	appearance struct {
		Party       party
		Price, Time int64
	}
	// activity is the bids of one party.
	activity struct {
		Bids     byBand
		Last     int64
		IsBidder bool
	}
	statistics struct {
		Bids, Bidders, Auctions byBand
		Last                    int64
	}
)

// with adds a party's activity, or with the sign -1 takes it out. Last need not be undone, as it only rises.
func (s statistics) with(a activity, sign int64) statistics {
	for band, n := range a.Bids {
		if a.IsBidder {
			s.Bids[band] += sign * n
			s.Bidders[band] += sign * min(n, 1)
		} else {
			s.Auctions[band] += sign * min(n, 1)
		}
	}
	s.Last = max(s.Last, a.Last)
	return s
}

// statisticsBy counts distinct bidders and auctions as the rows of a table that has one for each.
func statisticsBy(in input, channel func(bid) string) *table.Table[channelDay, statistics] {
	appearances := dstream.FlatMapAppend(bids(in), func(dst []appearance, b bid) []appearance {
		on := channelDay{channel(b), b.Time / dayLength}
		return append(dst, appearance{party{on, b.Bidder, true}, b.Price, b.Time}, appearance{party{on, b.Auction, false}, b.Price, b.Time})
	})
	parties := table.Fold(appearances, func(a appearance) party { return a.Party }, func(all activity, a appearance) activity {
		all.Bids.count(a.Price)
		return activity{all.Bids, max(all.Last, a.Time), a.Party.IsBidder}
	})
	return table.Aggregate(parties, func(p party, _ activity) channelDay { return p.On },
		func(s statistics, a activity) statistics { return s.with(a, 1) },
		func(s statistics, a activity) statistics { return s.with(a, -1) })
}

func (r row) statistics(s statistics) row {
	return r.ints(s.Bids[:]...).ints(s.Bidders[:]...).ints(s.Auctions[:]...)
}

// Query 15.
func dailyStatistics(in input) rows {
	return updates(statisticsBy(in, func(bid) string { return "" }), func(on channelDay, s statistics) string {
		return newRow().texts(dayName(on.Day)).statistics(s).String()
	})
}

// Query 16.
func channelStatistics(in input) rows {
	return updates(statisticsBy(in, func(b bid) string { return b.Channel }), func(on channelDay, s statistics) string {
		return newRow().texts(on.Channel, dayName(on.Day), time.UnixMilli(s.Last).UTC().Format("15:04")).statistics(s).String()
	})
}

// Query 17.
func auctionStatistics(in input) rows {
	type auctionDay struct{ Auction, Day int64 }
	type offer = dstream.Pair[auctionDay, int64]
	type prices struct {
		Bids          byBand
		Min, Max, Sum int64
	}
	offers := pick(in, func(e *event) (offer, bool) {
		return dstream.KV(auctionDay{e.bid.Auction, e.bid.Time / dayLength}, e.bid.Price), e.kind == 'B'
	})
	report := table.Fold(offers, func(o offer) auctionDay { return o.Key }, func(p prices, o offer) prices {
		if p.Bids[0] == 0 {
			p.Min = o.Value
		}
		p.Bids.count(o.Value)
		return prices{p.Bids, min(p.Min, o.Value), max(p.Max, o.Value), p.Sum + o.Value}
	})
	return updates(report, func(key auctionDay, p prices) string {
		return newRow().ints(key.Auction).texts(dayName(key.Day)).ints(p.Bids[:]...).ints(p.Min, p.Max, p.Sum/p.Bids[0], p.Sum).String()
	})
}

// Query 18.
func lastBids(in input) rows {
	last := table.Latest(bids(in), func(b bid) [2]int64 { return [2]int64{b.Auction, b.Bidder} })
	return updates(last, func(_ [2]int64, b bid) string { return newRow().ints(b.Auction).bid(&b).String() })
}

// Query 19. No bid is ever withdrawn, so those below the first ten need not be kept, as table.TopN would.
func topBids(in input) rows {
	top := table.Fold(bids(in), func(b bid) int64 { return b.Auction }, func(top []bid, b bid) []bid {
		place := len(top)
		for place > 0 && top[place-1].Price < b.Price {
			place--
		}
		if place == 10 {
			return top
		}
		return slices.Insert(top[:min(len(top), 9)], place, b)
	})
	return dstream.FlatMapAppend(top.Changes(), func(lines []string, c dstream.Change[int64, []bid]) []string {
		for i := range c.Value {
			lines = append(lines, newRow().ints(c.Key, int64(i+1)).bid(&c.Value[i]).String())
		}
		return lines
	})
}
