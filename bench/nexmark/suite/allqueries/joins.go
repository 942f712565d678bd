package main

import (
	"cmp"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/table"
)

// This file has the queries that join.

// updates gives a line for each changed row of a table. No query deletes one.
func updates[K comparable, V any](t *table.Table[K, V], line func(K, V) string) rows {
	return dstream.Map(t.Changes(), func(c dstream.Change[K, V]) string { return line(c.Key, c.Value) })
}

// Query 3.
func localItems(in input) rows {
	type listing struct {
		Auction, Person   int64 // no Auction for a person who joins
		Name, City, State string
	}
	all := pick(in, func(e *event) (listing, bool) {
		if p := &e.person; e.kind == 'P' {
			return listing{0, p.ID, p.Name, p.City, p.State}, p.State == "OR" || p.State == "ID" || p.State == "CA"
		}
		return listing{Auction: e.auction.ID, Person: e.auction.Seller}, e.kind == 'A' && e.auction.Category == 10
	})
	people := table.Latest(all.Filter(func(l listing) bool { return l.Auction == 0 }), func(l listing) int64 { return l.Person }).Named("people")
	auctions := table.Latest(all.Filter(func(l listing) bool { return l.Auction != 0 }), func(l listing) int64 { return l.Auction }).Named("auctions")
	joined := table.JoinForeignKey(auctions, people, func(_ int64, l listing) int64 { return l.Person })
	return updates(joined, func(id int64, j dstream.Joined[listing, listing]) string {
		return newRow().texts(j.Right.Name, j.Right.City, j.Right.State).ints(id).String()
	})
}

// trade is an auction or, if that is nil, a bid.
type trade struct {
	Auction *auction
	Bid     bid
}

func (t trade) id() int64 {
	if t.Auction != nil {
		return t.Auction.ID
	}
	return t.Bid.Auction
}

// trades returns the auctions and bids. Without text, they have only their numbers.
func trades(in input, text bool) *dstream.DStream[trade] {
	return pick(in, func(e *event) (trade, bool) {
		if a, b := &e.auction, &e.bid; !text {
			a.Item, a.Description, a.Extra, b.Channel, b.URL, b.Extra = "", "", "", "", "", ""
		}
		if e.kind == 'A' {
			return trade{Auction: new(e.auction)}, true
		}
		return trade{Bid: e.bid}, e.kind == 'B'
	})
}

// lot is an auction with its best bid so far.
type lot struct {
	Auction      auction
	Best         bid
	Listed, Sold bool
	Early        []bid // those that came before the auction
}

func (l lot) add(t trade) lot {
	switch b := t.Bid; {
	case t.Auction != nil:
		early := l.Early
		l = lot{Auction: *t.Auction, Listed: true}
		for _, b := range early {
			l = l.add(trade{Bid: b})
		}
	case !l.Listed:
		l.Early = append(l.Early, b)
	case b.Time >= l.Auction.Time && b.Time <= l.Auction.Expires && (!l.Sold || b.Price > l.Best.Price):
		l.Best, l.Sold = b, true
	}
	return l
}

func winners(in input, text bool) *table.Table[int64, lot] {
	return table.Fold(trades(in, text), trade.id, lot.add).Filter(func(_ int64, l lot) bool { return l.Sold })
}

// Query 4.
func categoryAverages(in input) rows {
	type mean struct{ Sum, Count int64 }
	means := table.Aggregate(winners(in, false), func(_ int64, l lot) int64 { return l.Auction.Category },
		func(m mean, l lot) mean { return mean{m.Sum + l.Best.Price, m.Count + 1} },
		func(m mean, l lot) mean { return mean{m.Sum - l.Best.Price, m.Count - 1} })
	return updates(means, func(category int64, m mean) string { return newRow().ints(category, m.Sum/m.Count).String() })
}

// Query 6.
func sellerAverages(in input) rows {
	type sale struct{ Seller, Expires, Auction, Price int64 }
	sales := table.Map(winners(in, false), func(id int64, l lot) sale { return sale{l.Auction.Seller, l.Auction.Expires, id, l.Best.Price} })
	latest := table.TopN(sales, func(_ int64, s sale) int64 { return s.Seller }, 10, func(a, b sale) int {
		return cmp.Or(cmp.Compare(b.Expires, a.Expires), cmp.Compare(b.Auction, a.Auction))
	})
	return updates(latest, func(seller int64, sales []dstream.Pair[int64, sale]) string {
		var sum int64
		for _, s := range sales {
			sum += s.Value.Price
		}
		return newRow().ints(seller, sum/int64(len(sales))).String()
	})
}

func (r row) auction(a *auction) row {
	return r.texts(a.Item, a.Description).ints(a.InitialBid, a.Reserve, a.Time, a.Expires, a.Seller, a.Category).texts(a.Extra)
}

// Query 9.
func winningBids(in input) rows {
	return updates(winners(in, true), func(id int64, l lot) string {
		return newRow().ints(id).auction(&l.Auction).ints(id, l.Best.Bidder, l.Best.Price, l.Best.Time).texts(l.Best.Extra).String()
	})
}

// Query 13.
func sideInputJoin(in input) rows {
	type entry = dstream.Pair[int64, string]
	entries := dstream.Map(in.side(), func(line string) entry {
		f := fields{line: line}
		return entry{Key: f.number(), Value: f.text()}
	})
	type offer struct{ Auction, Bidder, Price, Time int64 }
	offers := pick(in, func(e *event) (offer, bool) {
		return offer{e.bid.Auction, e.bid.Bidder, e.bid.Price, e.bid.Time}, e.kind == 'B'
	})
	joined := table.JoinStream(offers, table.Latest(entries, func(e entry) int64 { return e.Key }), func(o offer) int64 { return o.Auction % 10_000 })
	return dstream.Map(joined, func(j dstream.Joined[offer, entry]) string {
		return newRow().ints(j.Left.Auction, j.Left.Bidder, j.Left.Price, j.Left.Time).texts(j.Right.Value).String()
	})
}

// Query 20. A bid may come any time before its auction, and then waits for it.
func expandedBids(in input) rows {
	type waiting struct {
		Listed  bool
		Auction *auction // nil in another category
		Early   []bid
	}
	keyed := dstream.Map(trades(in, true), func(t trade) dstream.Pair[int64, trade] { return dstream.KV(t.id(), t) })
	lines, _ := dstream.MapWithState(keyed, func(_ int64, t trade, state *dstream.State[waiting]) (lines []string, ok bool) {
		w, _ := state.Get()
		ready := []bid{t.Bid}
		switch {
		case t.Auction != nil:
			ready, w = w.Early, waiting{Listed: true}
			if t.Auction.Category == 10 {
				w.Auction = t.Auction
			}
			state.Update(w)
		case !w.Listed:
			state.Update(waiting{Early: append(w.Early, t.Bid)})
		}
		for i := 0; i < len(ready) && w.Auction != nil; i++ {
			lines = append(lines, newRow().ints(ready[i].Auction).bid(&ready[i]).auction(w.Auction).String())
		}
		return lines, lines != nil
	})
	return dstream.FlatMap(lines, func(lines []string) []string { return lines })
}

// bid adds all of a bid but its auction.
func (r row) bid(b *bid) row {
	return r.ints(b.Bidder, b.Price).texts(b.Channel, b.URL).ints(b.Time).texts(b.Extra)
}
