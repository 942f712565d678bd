//go:build linux

// Command backlog measures how well jobs on default settings use the machine when they have all the input
// that they can take. ../README.md describes its cases.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

var (
	megabytes = flag.Int("size", 3000, "`MB` of text in the file; Kafka gets half as much, and Parquet a quarter")
	kafkaAt   = flag.String("kafka", os.Getenv("MILLRACE_KAFKA"), "`address` of the broker, for the case kafka")
	etcdAt    = flag.String("etcd", os.Getenv("MILLRACE_ETCD"), "`URL` of etcd, for the case parquet")
)

var cases = map[string]func(ctx context.Context, dir string) error{
	"file": fileCase, "sink": sinkCase, "kafka": kafkaCase, "parquet": parquetCase,
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if order := os.Getenv(orderVariable); order != "" {
		return obey(ctx, order)
	}
	if flag.NArg() == 0 || *megabytes <= 0 {
		return errors.New("usage: backlog [flags] CASE...; the cases are file, sink, kafka and parquet")
	}
	dir, err := os.MkdirTemp("", "backlog")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, name := range flag.Args() {
		if cases[name] == nil {
			return fmt.Errorf("unknown case %q; use file, sink, kafka or parquet", name)
		}
		if err := cases[name](ctx, dir); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
