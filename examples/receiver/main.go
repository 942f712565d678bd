// Command receiver shows a source of your own: it sums the "name value" datagrams that arrive by UDP.
//
//	receiver [-listen 127.0.0.1:8125] [-batch 1s] [-ui ADDR]
//	echo "hits 3" > /dev/udp/127.0.0.1/8125
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/examples/internal/dashboard"
)

// datagrams is a [dstream.Receiver] that listens at an address.
type datagrams string

// Receive is called again, with backoff, whenever it fails.
func (address datagrams) Receive(ctx context.Context, out *dstream.Collector[string]) error {
	conn, err := net.ListenPacket("udp", string(address))
	if err != nil {
		return dstream.Permanent(err) // another try would not help, so end the job
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })() // a stop ends the wait for a datagram
	log.Print("listening at ", conn.LocalAddr())
	for buffer := make([]byte, 1<<16); ; {
		n, _, err := conn.ReadFrom(buffer)
		if err == nil {
			err = out.Store(string(buffer[:n])) // waits while the job is full
		}
		if err != nil {
			return err
		}
	}
}

func parse(text string) (p dstream.Pair[string, float64], err error) {
	_, err = fmt.Sscanln(text, &p.Key, &p.Value)
	return p, err
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8125", "`address` at which to take datagrams")
	batch := flag.Duration("batch", time.Second, "batch interval")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	job := dstream.NewContext(*batch)
	values, _ := dstream.TryMap(dstream.FromReceiver(job, datagrams(*listen)), parse, dstream.Skip)
	dstream.ReduceByKey(values, func(a, b float64) float64 { return a + b }).Print(0)
	if err := dashboard.Run(ctx, job); err != nil {
		log.Fatal(err)
	}
	log.Printf(`skipped %d datagrams that were not "name value"`, job.Stats().Rejected)
}
