package main

import (
	"fmt"
	"strings"
)

// event has the fields of all kinds. Person is the new person, the seller or the bidder.
type event struct {
	kind                                                     byte
	time, auction, person, price, category, reserve, expires int64
	name, city, state, item                                  string
}

// parse reads and checks every field of a line. A panic ends the job with its message.
func (e *event) parse(line string) {
	f := fields{line: line, at: 2, bad: len(line) < 2 || line[1] != ','}
	if !f.bad {
		e.kind, e.time = line[0], f.number()
	}
	switch e.kind {
	case 'B':
		e.auction, e.person, e.price = f.number(), f.number(), f.number()
	case 'A':
		e.auction, e.person, e.category = f.number(), f.number(), f.number()
		e.price, e.reserve, e.expires, e.item = f.number(), f.number(), f.number(), f.text()
	case 'P':
		e.person, e.name, e.city, e.state = f.number(), f.text(), f.text(), f.text()
	default:
		f.bad = true
	}
	if f.bad || f.at != len(line)+1 {
		panic(fmt.Sprintf("not a person, an auction or a bid: %.100q", line))
	}
}

type bid struct{ Time, Auction, Bidder, Price int64 }

func appendBid(bids []bid, line string) []bid {
	var e event
	e.parse(line)
	if e.kind == 'B' {
		bids = append(bids, bid{e.time, e.auction, e.person, e.price})
	}
	return bids
}

// sighting is a person who joins or, with no name, one who opens an auction.
type sighting struct {
	Time, Person int64
	Name         string
}

func appendSighting(sightings []sighting, line string) []sighting {
	var e event
	e.parse(line)
	if e.kind != 'B' {
		sightings = append(sightings, sighting{e.time, e.person, e.name})
	}
	return sightings
}

// fields reads a line's fields from left to right.
type fields struct {
	line string
	at   int // of the next field; past the end after the last
	bad  bool
}

func (f *fields) number() (n int64) {
	line, end := f.line, f.at
	for ; uint(end) < uint(len(line)) && line[end]-'0' <= 9; end++ {
		n = n*10 + int64(line[end]-'0')
	}
	if digits := end - f.at; digits == 0 || digits > 18 || end < len(line) && line[end] != ',' {
		f.bad = true
	}
	f.at = end + 1
	return n
}

func (f *fields) text() string {
	text, _, _ := strings.Cut(f.line[min(f.at, len(f.line)):], ",")
	f.at += len(text) + 1
	return text
}
