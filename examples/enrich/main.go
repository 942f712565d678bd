// Command enrich prices each order at the exchange rate of its time.
//
//	enrich -orders FILE -rates FILE -out DIR -checkpoint DIR [-batch 1s] [-workers N]
//
// Orders are lines of MILLIS,ID,CURRENCY,AMOUNT, and rates are MILLIS,CURRENCY,RATE. All numbers are integers, and
// each file is in time order. For each order it writes the line ID,AMOUNT*RATE, with the latest rate at or before the
// order's time, or "ID," if there is none. It ends with its input, and after a crash it goes on where it was.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math/big"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

// entry is an order or, with no ID, a rate.
type entry struct {
	Millis       int64
	ID, Currency string
	Number       int64
}

func (e entry) time() time.Time  { return time.UnixMilli(e.Millis) }
func (e entry) currency() string { return e.Currency }

// otherSeparators are those that spreadsheets write in place of commas.
var otherSeparators = strings.NewReplacer(";", ",", "\t", ",")

// parser returns the function that reads lines with the given columns.
func parser(columns string) func(string) (entry, error) {
	count := strings.Count(columns, ",") + 1
	return func(line string) (e entry, err error) {
		if !strings.Contains(line, ",") {
			line = otherSeparators.Replace(line)
		}
		fields := strings.Split(strings.TrimRight(line, ", "), ",")
		if len(fields) != count {
			return e, fmt.Errorf("it should be %s, and the number of its fields between commas is %d", columns, len(fields))
		}
		for i := range fields {
			fields[i] = strings.Trim(fields[i], " \t\"")
		}
		var timeErr, numberErr error
		e.Millis, timeErr = strconv.ParseInt(fields[0], 10, 64)
		e.Number, numberErr = strconv.ParseInt(fields[count-1], 10, 64)
		if err := cmp.Or(timeErr, numberErr); err != nil {
			return e, fmt.Errorf("it should be %s, with integers and no header: %w", columns, err)
		}
		if count == 4 {
			e.ID = fields[1]
		}
		e.Currency = strings.ToUpper(fields[count-2])
		return e, nil
	}
}

// refuse ends the job at the first of some entries, since leaving one out would give a wrong result.
func refuse(entries *dstream.DStream[entry], name, why string) {
	entries.Deliver(func(_ context.Context, _ string, e entry) error {
		return dstream.Permanent(fmt.Errorf("the line with the time %d %s", e.Millis, why))
	}).Named(name)
}

// timed gives entries their times, which may be up to ten years ahead.
func timed(entries *dstream.DStream[entry], options ...eventtime.WatermarkOption) (*eventtime.Stream[entry], *eventtime.SetAside[entry]) {
	return eventtime.Assign(entries, entry.time, append(options, eventtime.WithMaxAhead(10*365*24*time.Hour))...)
}

// read returns the entries of a file, and ends the job at one whose time cannot be used.
func read(job *dstream.Context, name, path, columns string) (*dstream.DStream[entry], *eventtime.Stream[entry]) {
	lines := dstream.ReadFile(job, path).Named(name + " file").Filter(func(line string) bool { return strings.Trim(line, " \t,;") != "" })
	entries, _ := dstream.TryMap(lines, parser(columns), dstream.Fail)
	inOrder, aside := timed(entries)
	refuse(aside.Rejected(), "misdated "+name, "is before 1824 or over ten years ahead; times are in milliseconds")
	refuse(aside.Late(), "late "+name, "is out of time order; sort the file")
	return entries, inOrder.Named(name)
}

func enrich(job *dstream.Context, ordersPath, ratesPath string) *dstream.DStream[string] {
	_, orders := read(job, "orders", ordersPath, "MILLIS,ID,CURRENCY,AMOUNT")
	entries, _ := read(job, "rates", ratesPath, "MILLIS,CURRENCY,RATE")
	rates, _ := timed(entries, eventtime.WithLateRecords())
	changes := eventtime.Map(rates, func(r entry) dstream.Change[string, int64] {
		return dstream.Change[string, int64]{Key: r.Currency, Value: r.Number}
	})
	priced := eventtime.LeftJoinAsOf(orders, changes, entry.currency)
	return dstream.Map(priced.Records(), func(j dstream.Joined[entry, dstream.Optional[int64]]) string {
		if !j.Right.Valid {
			return j.Left.ID + ","
		}
		return j.Left.ID + "," + new(big.Int).Mul(big.NewInt(j.Left.Number), big.NewInt(j.Right.Value)).String()
	})
}

func main() {
	log.SetFlags(0)
	orders := flag.String("orders", "", "the `file` of orders")
	rates := flag.String("rates", "", "the `file` of rates")
	out := flag.String("out", "", "the `directory` for the results")
	checkpoint := flag.String("checkpoint", "", "the `directory` from which a later run goes on")
	batch := flag.Duration("batch", time.Second, "the batch interval")
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "the number of workers")
	flag.Parse()
	if *orders == "" || *rates == "" || *out == "" || *checkpoint == "" || flag.NArg() > 0 {
		log.Fatal("usage: enrich -orders FILE -rates FILE -out DIR -checkpoint DIR [-batch 1s] [-workers N]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	job := dstream.NewContext(*batch, dstream.WithCheckpoint(*checkpoint), dstream.WithWorkers(*workers))
	enrich(job, *orders, *rates).WriteTo(dstream.TextSink[string](*out))
	if err := job.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
