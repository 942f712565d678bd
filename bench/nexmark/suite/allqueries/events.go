package main

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
)

// Times are Unix milliseconds.
type (
	person struct {
		Time, ID                              int64
		Name, City, State, Email, Card, Extra string
	}
	auction struct {
		Time, ID, Seller, Category, InitialBid, Reserve, Expires int64
		Item, Description, Extra                                 string
	}
	bid struct {
		Time, Auction, Bidder, Price int64
		Channel, URL, Extra          string
	}
)

// event is one of the three, as kind says.
type event struct {
	kind    byte
	person  person
	auction auction
	bid     bid
}

// parse reads and checks every field of a line. A panic ends the job with its message.
func (e *event) parse(line string) {
	f := fields{line: line, at: 2, bad: len(line) < 2 || line[1] != ','}
	if !f.bad {
		e.kind = line[0]
	}
	switch e.kind {
	case 'B':
		e.bid = bid{f.number(), f.number(), f.number(), f.number(), f.text(), f.text(), f.text()}
	case 'A':
		e.auction = auction{f.number(), f.number(), f.number(), f.number(), f.number(), f.number(), f.number(), f.text(), f.text(), f.text()}
	case 'P':
		e.person = person{f.number(), f.number(), f.text(), f.text(), f.text(), f.text(), f.text(), f.text()}
	default:
		f.bad = true
	}
	if f.bad || f.at != len(line)+1 {
		panic(fmt.Sprintf("not a person, an auction or a bid: %.100q", line))
	}
}

// pick parses each line, and keeps what f makes of its event if that returns true.
func pick[T any](in input, f func(*event) (T, bool)) *dstream.DStream[T] {
	return dstream.MapPartitions(in.lines, func(lines iter.Seq[string]) iter.Seq[T] {
		return func(yield func(T) bool) {
			e := new(event)
			for line := range lines {
				e.parse(line)
				if record, ok := f(e); ok && !yield(record) {
					return
				}
			}
		}
	})
}

func bids(in input) *dstream.DStream[bid] {
	return pick(in, func(e *event) (bid, bool) { return e.bid, e.kind == 'B' })
}

func (b bid) at() time.Time { return time.UnixMilli(b.Time).UTC() }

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
	text := f.line[min(f.at, len(f.line)):]
	if end := strings.IndexByte(text, ','); end >= 0 {
		text = text[:end]
	}
	f.at += len(text) + 1
	return text
}

// row is a line of output that is being made. Each of its columns is followed by a comma.
type row []byte

func newRow() row { return make(row, 0, 256) }

func (r row) ints(columns ...int64) row {
	for _, n := range columns {
		r = append(strconv.AppendInt(r, n, 10), ',')
	}
	return r
}

func (r row) texts(columns ...string) row {
	for _, text := range columns {
		r = append(append(r, text...), ',')
	}
	return r
}

// thousandths adds n/1000, with three decimal places.
func (r row) thousandths(n int64) row {
	return append(strconv.AppendInt(r, n/1000, 10), '.', byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10), ',')
}

func (r row) String() string { return string(r[:len(r)-1]) }
