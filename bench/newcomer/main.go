// Command newcomer is the word count as someone writes it who has read only the first lines of the
// README: with strings.Fields and no option. It follows the contract of an engine in ../README.md.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
)

func main() {
	interval, err := time.ParseDuration(os.Getenv("BATCH_MS") + "ms")
	if err != nil || len(os.Args) != 3 {
		log.Fatal("usage: BATCH_MS=1000 newcomer HOST PORT")
	}
	job := dstream.NewContext(interval)
	words := dstream.FlatMap(dstream.SocketText(job, net.JoinHostPort(os.Args[1], os.Args[2])), strings.Fields)
	pairs := dstream.Map(words, func(word string) dstream.Pair[string, int] { return dstream.KV(word, 1) })
	dstream.ReduceByKey(pairs, func(a, b int) int { return a + b }).Print(0)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
