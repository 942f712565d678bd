// Package nexmark generates the events of the Nexmark auction benchmark and works out what
// queries 5, 7, 8 and 11 must answer.
//
// Begin with [Generate]. [WriteEvents] makes the file that engines read, and [Models] gives the
// rows to expect. README.md states the file's format and the queries.
package nexmark

import (
	"bufio"
	"fmt"
	"io"
	"iter"
)

// Event is a [Person], an [Auction] or a [Bid]. Times are Unix milliseconds and prices are cents.
type Event interface {
	appendLine(line []byte) []byte
}

// Person is a new user.
type Person struct {
	Time, ID          int64
	Name, City, State string
}

// Auction is an item put up for sale.
type Auction struct {
	Time, ID, Seller, Category, InitialBid, Reserve, Expires int64
	Item                                                     string
}

// Bid is an offer for an item.
type Bid struct {
	Time, Auction, Bidder, Price int64
}

func (p Person) appendLine(line []byte) []byte {
	return fmt.Appendf(line, "P,%d,%d,%s,%s,%s\n", p.Time, p.ID, p.Name, p.City, p.State)
}

func (a Auction) appendLine(line []byte) []byte {
	return fmt.Appendf(line, "A,%d,%d,%d,%d,%d,%d,%d,%s\n",
		a.Time, a.ID, a.Seller, a.Category, a.InitialBid, a.Reserve, a.Expires, a.Item)
}

func (b Bid) appendLine(line []byte) []byte {
	return fmt.Appendf(line, "B,%d,%d,%d,%d\n", b.Time, b.Auction, b.Bidder, b.Price)
}

// WriteEvents writes one line for each event: its kind's letter, then its fields in order.
func WriteEvents(w io.Writer, events iter.Seq[Event]) error {
	out := bufio.NewWriterSize(w, 1<<20)
	for event := range events {
		if _, err := out.Write(event.appendLine(out.AvailableBuffer())); err != nil {
			return err
		}
	}
	return out.Flush()
}
