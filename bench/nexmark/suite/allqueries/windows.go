package main

import (
	"cmp"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/rdd"
)

// This file has the queries over windows.

const width, slide, gap = 10 * time.Second, 2 * time.Second, 10 * time.Second

type count = eventtime.Result[int64, int]

// sighting is an event cut down to its time and one id. Name is set for a person who joins.
type sighting struct {
	Time, ID int64
	Name     string
}

func (s sighting) id() int64 { return s.ID }

func sightings(in input, f func(*event) (sighting, bool)) *eventtime.Stream[sighting] {
	timed, _ := eventtime.Assign(pick(in, f), func(s sighting) time.Time { return time.UnixMilli(s.Time) })
	return timed
}

// Query 5.
func hotItems(in input) rows {
	auctions := sightings(in, func(e *event) (sighting, bool) { return sighting{Time: e.bid.Time, ID: e.bid.Auction}, e.kind == 'B' })
	counts := eventtime.Count(auctions, sighting.id, eventtime.Sliding(width, slide))
	return dstream.Map(greatest(counts, slide, func(c count) int64 { return int64(c.Value) }), func(c count) string {
		return newRow().ints(c.End.UnixMilli(), c.Key, int64(c.Value)).String()
	})
}

// Query 7.
func highestBids(in input) rows {
	timed, _ := eventtime.Assign(bids(in), bid.at)
	return dstream.Map(greatest(timed, width, func(b bid) int64 { return b.Price }), func(b bid) string {
		return newRow().ints(b.Auction, b.Price, b.Bidder, b.Time).texts(b.Extra).String()
	})
}

// leaders are the records that share the highest score.
type leaders[T any] struct {
	Score   int64
	Records []T
}

func (l *leaders[T]) offer(score int64, records ...T) {
	if len(l.Records) == 0 || score > l.Score {
		l.Score, l.Records = score, l.Records[:0]
	}
	if score == l.Score {
		l.Records = append(l.Records, records...)
	}
}

// greatest returns the records that have the highest score in their window.
func greatest[T any](s *eventtime.Stream[T], size time.Duration, score func(T) int64) *dstream.DStream[T] {
	best := eventtime.Aggregate(s, func(T) int { return 0 }, eventtime.Tumbling(size),
		func(l *leaders[T], record T) { l.offer(score(record), record) },
		func(l, other *leaders[T]) { l.offer(other.Score, other.Records...) },
		func(l *leaders[T]) []T { return l.Records })
	return dstream.FlatMap(best.Records(), func(r eventtime.Result[int, []T]) []T { return r.Value })
}

// seller is what a window has seen of one person.
type seller struct {
	Name string // set if they joined
	Sold bool
}

func (s *seller) add(e sighting) { s.merge(&seller{e.Name, e.Name == ""}) }
func (s *seller) merge(other *seller) {
	s.Name, s.Sold = cmp.Or(s.Name, other.Name), s.Sold || other.Sold
}

// Query 8.
func newSellers(in input) rows {
	seen := sightings(in, func(e *event) (sighting, bool) {
		if e.kind == 'P' {
			return sighting{e.person.Time, e.person.ID, e.person.Name}, true
		}
		return sighting{Time: e.auction.Time, ID: e.auction.Seller}, e.kind == 'A'
	})
	people := eventtime.Aggregate(seen, sighting.id, eventtime.Tumbling(width), (*seller).add, (*seller).merge, func(s *seller) seller { return *s })
	both := people.Records().Filter(func(r eventtime.Result[int64, seller]) bool { return r.Value.Sold && r.Value.Name != "" })
	return dstream.Map(both, func(r eventtime.Result[int64, seller]) string {
		return newRow().ints(r.Key).texts(r.Value.Name).ints(r.Start.UnixMilli()).String()
	})
}

// Query 11.
func bidderSessions(in input) rows {
	bidders := sightings(in, func(e *event) (sighting, bool) { return sighting{Time: e.bid.Time, ID: e.bid.Bidder}, e.kind == 'B' })
	return dstream.Map(eventtime.Count(bidders, sighting.id, eventtime.Sessions(gap)).Records(), func(c count) string {
		return newRow().ints(c.Key, int64(c.Value), c.Start.UnixMilli(), c.End.UnixMilli()).String()
	})
}

// Query 12.
func clockWindows(in input) rows {
	bidders := pick(in, func(e *event) (int64, bool) { return e.bid.Bidder, e.kind == 'B' })
	return dstream.Transform(dstream.CountByValueAndWindow(bidders, width, width), func(counts *rdd.RDD[dstream.Pair[int64, int]], end time.Time) *rdd.RDD[string] {
		return rdd.Map(counts, func(c dstream.Pair[int64, int]) string {
			return newRow().ints(c.Key, int64(c.Value), end.Add(-width).UnixMilli(), end.UnixMilli()).String()
		})
	})
}
