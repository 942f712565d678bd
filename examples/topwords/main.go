// Command topwords prints the most frequent words that a TCP server has sent within a sliding window.
//
//	topwords [-window 30s] [-slide 2s] [-top 10] [-ui ADDR] HOST PORT
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/rdd"
)

type count = dstream.Pair[string, int]

// ranking gives each window's words, the most frequent first. Printing the first few sorts only those.
func ranking(lines *dstream.DStream[string], window, slide time.Duration) *dstream.DStream[count] {
	counts := dstream.CountByValueAndWindow(dstream.FlatMapAppend(lines, dstream.AppendFields), window, slide)
	return dstream.Transform(counts, func(r *rdd.RDD[count], _ time.Time) *rdd.RDD[count] {
		return r.SortFunc(func(a, b count) int { return cmp.Or(b.Value-a.Value, cmp.Compare(a.Key, b.Key)) })
	})
}

func main() {
	window := flag.Duration("window", 30*time.Second, "length of the window, a multiple of -slide")
	slide := flag.Duration("slide", 2*time.Second, "how often to print")
	top := flag.Int("top", 10, "how many words to print; 0 prints all")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: topwords [flags] HOST PORT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	job := dstream.NewContext(*slide)
	ranking(dstream.SocketText(job, net.JoinHostPort(flag.Arg(0), flag.Arg(1))), *window, *slide).Print(*top)
	if err := dashboard.Run(ctx, job); err != nil {
		log.Fatal(err)
	}
}
