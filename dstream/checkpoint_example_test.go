package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

// Each call of deposit stands for a process. The second goes on from the first one's balance.
func ExampleWithCheckpoint() {
	type entry = dstream.Pair[string, int]
	dir, err := os.MkdirTemp("", "checkpoint")
	if err != nil {
		log.Fatal(err)
	}
	deposit := func(amount int) error {
		job := dstream.NewContext(time.Second, dstream.WithCheckpoint(dir))
		deposits, in := dstream.NewPush[entry](job)
		balances, _ := dstream.MapWithState(deposits, func(account string, amount int, s *dstream.State[int]) (entry, bool) {
			balance, _ := s.Get()
			s.Update(balance + amount)
			return dstream.KV(account, balance+amount), true
		})
		balances.Named("balances").ForeachRDD(func(ctx context.Context, r *rdd.RDD[entry], _ time.Time) error {
			entries, err := r.Collect(ctx)
			for _, e := range entries {
				fmt.Println(e.Key, e.Value)
			}
			return err
		})
		if err := job.Start(); err != nil {
			return err
		}
		err := in.Push(context.Background(), dstream.KV("mill", amount)) // returns once it is on disk
		job.Stop()
		return errors.Join(err, job.Wait(context.Background()))
	}
	if err := errors.Join(deposit(10), deposit(5), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// mill 10
	// mill 15
}

// orderBook stands for a database, in which Write would be one transaction.
type orderBook struct {
	orders  []string
	commits map[string]dstream.Commit // by output
}

func (b *orderBook) Recover(_ context.Context, c dstream.Commit) (dstream.Commit, error) {
	return b.commits[c.Output], nil
}

func (b *orderBook) Write(_ context.Context, c dstream.Commit, orders []string) error {
	if last := b.commits[c.Output]; !last.Time.Equal(c.Previous) {
		return fmt.Errorf("the last commit is of %v, not of %v", last.Time, c.Previous)
	}
	b.orders, b.commits[c.Output] = append(b.orders, orders...), c
	return nil
}

// The job crashes after the sink has taken the second batch. The restart runs that batch again, and
// the sink's last commit tells it not to write the rows twice.
func ExampleSink() {
	dir, err := os.MkdirTemp("", "checkpoint")
	if err != nil {
		log.Fatal(err)
	}
	book := &orderBook{commits: map[string]dstream.Commit{}}
	p := streamtest.New(time.Second, dstream.WithCheckpoint(dir))
	streamtest.Batches(p, []string{"flour"}, []string{"bran"}, []string{"meal"}).WriteTo(book).Named("orders")

	if err := errors.Join(p.Advance(1), p.CrashInBatch(), p.Advance(1), p.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(book.orders)
	// Output: [flour bran meal]
}
