package main

import (
	"fmt"
	"strings"
)

// event holds the fields that the queries use. Person is the new person, the seller or the bidder.
type event struct {
	Kind                         byte
	Time, Auction, Person, Price int64
	Name                         string
}

// parse reads and checks every field of a line.
func parse(line string) (e event, err error) {
	f := fields{line: line, at: 2, bad: len(line) < 2 || line[1] != ','}
	if !f.bad {
		e.Kind, e.Time = line[0], f.number()
	}
	switch e.Kind {
	case 'B':
		e.Auction, e.Person, e.Price = f.number(), f.number(), f.number()
	case 'A':
		e.Auction, e.Person = f.number(), f.number()
		_, e.Price, _, _, _ = f.number(), f.number(), f.number(), f.number(), f.text()
	case 'P':
		e.Person, e.Name, _, _ = f.number(), f.text(), f.text(), f.text()
	default:
		f.bad = true
	}
	if f.bad || f.at != len(line)+1 {
		return e, fmt.Errorf("not a person, an auction or a bid: %.100q", line)
	}
	return e, nil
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
