package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

const width, slide, gap = 10 * time.Second, 2 * time.Second, 10 * time.Second

type (
	events = *dstream.DStream[string]
	rows   = *dstream.DStream[string]
	count  = eventtime.Result[int64, int]
)

var queries = map[string]func(events) rows{"5": hotItems, "7": highestBids, "8": newSellers, "11": bidderSessions}

func bids(all events) *eventtime.Stream[bid] {
	timed, _ := eventtime.Assign(dstream.FlatMapAppend(all, appendBid), func(b bid) time.Time { return time.UnixMilli(b.Time) })
	return timed
}

func hotItems(all events) rows {
	counts := eventtime.Count(bids(all), func(b bid) int64 { return b.Auction }, eventtime.Sliding(width, slide))
	return greatest(counts, slide, func(c count) int64 { return int64(c.Value) }, func(c count) string { return fmt.Sprint(c.Key, ",", c.Value) })
}

func highestBids(all events) rows {
	return greatest(bids(all), width, func(b bid) int64 { return b.Price }, func(b bid) string {
		return fmt.Sprint(b.Auction, ",", b.Bidder, ",", b.Price, ",", b.Time)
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

// greatest gives a row, led by the window's end, for each record with the highest score in its window.
func greatest[T any](s *eventtime.Stream[T], size time.Duration, score func(T) int64, text func(T) string) rows {
	best := eventtime.Aggregate(s, func(T) int { return 0 }, eventtime.Tumbling(size),
		func(l *leaders[T], record T) { l.offer(score(record), record) },
		func(l, other *leaders[T]) { l.offer(other.Score, other.Records...) },
		func(l *leaders[T]) []T { return l.Records })
	return dstream.FlatMap(best.Records(), func(r eventtime.Result[int, []T]) (rows []string) {
		for _, record := range r.Value {
			rows = append(rows, fmt.Sprint(r.End.UnixMilli(), ",", text(record)))
		}
		return rows
	})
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

func newSellers(all events) rows {
	sightings, _ := eventtime.Assign(dstream.FlatMapAppend(all, appendSighting), func(s sighting) time.Time { return time.UnixMilli(s.Time) })
	people := eventtime.Aggregate(sightings, func(s sighting) int64 { return s.Person }, eventtime.Tumbling(width),
		(*seller).add, (*seller).merge, func(s *seller) seller { return *s })
	return dstream.FlatMapAppend(people.Records(), func(rows []string, r eventtime.Result[int64, seller]) []string {
		if r.Value.Sold && r.Value.Name != "" {
			rows = append(rows, fmt.Sprint(r.End.UnixMilli(), ",", r.Key, ",", r.Value.Name))
		}
		return rows
	})
}

func bidderSessions(all events) rows {
	sessions := eventtime.Count(bids(all), func(b bid) int64 { return b.Bidder }, eventtime.Sessions(gap))
	return dstream.Map(sessions.Records(), func(c count) string {
		return fmt.Sprintf("%d,%d,%d,%d", c.Start.UnixMilli(), c.End.UnixMilli(), c.Key, c.Value)
	})
}
