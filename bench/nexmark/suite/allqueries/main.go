// Command allqueries answers Nexmark's queries 0 to 22 over full-sized events, under the contract in ../../README.md.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/millrace/millrace/bench/internal/profile"
	"github.com/millrace/millrace/dstream"
)

func main() {
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "the number of workers")
	batch := flag.Duration("batch", 100*time.Millisecond, "the batch interval, which is also that of checkpoints; it must divide 10s")
	flag.Parse()
	query, err := strconv.Atoi(flag.Arg(0))
	if err != nil || query < 0 || query >= len(queries) || flag.NArg() != 4 {
		log.Fatal("usage: allqueries [-workers N] [-batch D] QUERY EVENTS_FILE OUT_DIR CHECKPOINT_DIR, with a QUERY from 0 to 22")
	}
	if ms, err := strconv.Atoi(os.Getenv("CHECKPOINT_MS")); err == nil {
		*batch = min(*batch, time.Duration(ms)*time.Millisecond)
	}
	job := dstream.NewContext(*batch, dstream.WithCheckpoint(flag.Arg(3)), dstream.WithWorkers(*workers))
	build(job, query, flag.Arg(1), flag.Arg(2))
	stopProfile, err := profile.Start()
	if err == nil {
		err = job.Run(context.Background())
		stopProfile()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// input is what a query reads.
type input struct {
	lines *dstream.DStream[string]
	side  func() *dstream.DStream[string]
}

type rows = *dstream.DStream[string]

var queries = [...]func(input) rows{
	0: passThrough, 1: currencyConversion, 2: selection, 3: localItems, 4: categoryAverages, 5: hotItems, 6: sellerAverages,
	7: highestBids, 8: newSellers, 9: winningBids, 10: passThrough, 11: bidderSessions, 12: clockWindows, 13: sideInputJoin,
	14: calculation, 15: dailyStatistics, 16: channelStatistics, 17: auctionStatistics, 18: lastBids, 19: topBids,
	20: expandedBids, 21: channelIDs, 22: urlFolders,
}

func build(job *dstream.Context, query int, events, out string, options ...dstream.SourceOption) {
	results := queries[query](input{
		lines: dstream.ReadFile(job, events, options...).Named("events"),
		side: func() *dstream.DStream[string] {
			return dstream.ReadFile(job, events+".side", options...).Named("side input")
		},
	})
	if query == 10 {
		logToFiles(results, out)
	} else {
		results.WriteTo(dstream.TextSink[string](out))
	}
}
