package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
)

// This file has the queries that look at one bid at a time.

// Query 0.
func passThrough(in input) rows {
	return dstream.Map(bids(in), func(b bid) string { return newRow().ints(b.Auction, b.Bidder, b.Price, b.Time).texts(b.Extra).String() })
}

// euroRate is in thousandths.
const euroRate = 908

// Query 1.
func currencyConversion(in input) rows {
	return dstream.Map(bids(in), func(b bid) string {
		return newRow().ints(b.Auction, b.Bidder).thousandths(euroRate * b.Price).ints(b.Time).texts(b.Extra).String()
	})
}

// Query 2.
func selection(in input) rows {
	chosen := bids(in).Filter(func(b bid) bool { return b.Auction%123 == 0 })
	return dstream.Map(chosen, func(b bid) string { return newRow().ints(b.Auction, b.Price).String() })
}

// Query 10 writes the rows of query 0, whose fourth column is their time.
func logToFiles(all rows, out string) {
	folder := func(layout string) func(string) string {
		return func(line string) string {
			f := fields{line: line}
			b := bid{Auction: f.number(), Bidder: f.number(), Price: f.number(), Time: f.number()}
			return b.at().Format(layout)
		}
	}
	partitions := []lake.Partition[string]{lake.By("dt", folder(time.DateOnly)), lake.By("hm", folder("15:04"))}
	lake.Write(all, lake.Output[string]{Place: lake.Dir(out), Format: lake.Lines(), Partition: partitions})
}

// Query 14.
func calculation(in input) rows {
	chosen := bids(in).Filter(func(b bid) bool { return euroRate*b.Price > 1_000_000_000 && euroRate*b.Price < 50_000_000_000 })
	return dstream.Map(chosen, func(b bid) string {
		return newRow().ints(b.Auction, b.Bidder).thousandths(euroRate * b.Price).texts(timeOfDay(b.at().Hour())).
			ints(b.Time).texts(b.Extra).ints(int64(strings.Count(b.Extra, "c"))).String()
	})
}

func timeOfDay(hour int) string {
	switch {
	case hour >= 8 && hour <= 18:
		return "dayTime"
	case hour <= 6 || hour >= 20:
		return "nightTime"
	}
	return "otherTime"
}

// Query 21.
func channelIDs(in input) rows {
	return dstream.FlatMapAppend(bids(in), func(dst []string, b bid) []string {
		if id, ok := channelID(b); ok {
			dst = append(dst, newRow().ints(b.Auction, b.Bidder, b.Price).texts(b.Channel, id).String())
		}
		return dst
	})
}

func channelID(b bid) (string, bool) {
	for id, name := range []string{"apple", "google", "facebook", "baidu"} {
		if strings.EqualFold(b.Channel, name) {
			return strconv.Itoa(id), true
		}
	}
	for parameter := range strings.SplitSeq(b.URL, "&") {
		if id, ok := strings.CutPrefix(parameter, "channel_id="); ok {
			return id, true
		}
	}
	return "", false
}

// Query 22.
func urlFolders(in input) rows {
	return dstream.Map(bids(in), func(b bid) string {
		var parts [6]string
		for i, rest := 0, b.URL; i < len(parts); i++ {
			parts[i], rest, _ = strings.Cut(rest, "/")
		}
		return newRow().ints(b.Auction, b.Bidder, b.Price).texts(b.Channel, parts[3], parts[4], parts[5]).String()
	})
}
