// Command lake turns files of JSON lines into a table of Parquet files, with each row exactly once.
//
//	lake -in DIR -out DIR_OR_URL -checkpoint DIR [-batch 1s] [-roll 1m]
//
// A line such as {"id":1,"time":"2026-01-05T10:00:00Z","user":"u1","page":"/"} becomes a row under
// date=2026-01-05/hour=10/, by UTC. Lines that cannot be used go to the folder _rejected of the output,
// each with its reason. Ctrl-C finishes the open files. After a crash, run the same command again.
//
// Each of the three locations may also be s3://BUCKET/PREFIX or hdfs://NAMENODE:PORT/PATH. With -etcd
// and -node, start it once for each node of a cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/actors/cluster"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/lake/parquet"
	_ "github.com/millrace/millrace/dstream/lake/zstd" // so that the input may be compressed with it
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/examples/internal/places"
)

var (
	in         = flag.String("in", "", "`directory` or URL whose files of JSON lines are read, as they appear (required)")
	out        = flag.String("out", "", "`directory` or URL that gets the Parquet files (required)")
	checkpoint = flag.String("checkpoint", "", "`directory` or URL for the log and the positions (required)")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	roll       = flag.Duration("roll", time.Minute, "how long a file stays open")
	once       = flag.Bool("once", false, "end when the files that are there have been read")
	workers    = flag.Int("workers", runtime.GOMAXPROCS(0), "how many tasks run at once; may change between runs")
	etcd       = flag.String("etcd", "", "etcd's `URLs`, separated by commas, to run as one node of a cluster")
	node       = flag.String("node", "", "with -etcd, the `host:port` at which other nodes reach this one")
	name       = flag.String("name", "lake", "tells this job from others in the same etcd")
	lease      = flag.Duration("lease", 10*time.Second, "how long a silent node stays a member")
)

type visit struct {
	ID   int64     `json:"id" parquet:"id"`
	Time time.Time `json:"time" parquet:"time,timestamp(microsecond)"`
	User string    `json:"user" parquet:"user"`
	Page string    `json:"page" parquet:"page"`
}

type rejected = dstream.Rejected[string]

func build(job *dstream.Context, from, to, bad lake.Place) {
	decoded, unreadable := lake.Read(job, lake.Input[visit]{
		Name: "files", Place: from, Format: json.Format[visit](), OnError: dstream.DeadLetter, Poll: *batch, Once: *once,
	})
	visits, undated := dstream.TryMap(decoded, requireTime, dstream.DeadLetter)

	lake.Write(visits, lake.Output[visit]{
		Place:     to,
		Format:    parquet.Format[visit](),
		Partition: []lake.Partition[visit]{lake.ByHour(func(v visit) time.Time { return v.Time })},
		RollAge:   *roll,
	}).Named("visits")

	unusable := unreadable.Union(dstream.Map(undated, describe))
	lake.Write(unusable, lake.Output[rejected]{Place: bad, Format: json.Format[rejected](), RollAge: *roll}).Named("rejected")
}

func requireTime(v visit) (visit, error) {
	if v.Time.IsZero() {
		return v, errors.New(`it has no "time"`)
	}
	return v, nil
}

func describe(r dstream.Rejected[visit]) rejected {
	return rejected{Record: fmt.Sprintf("id %d, user %q, page %q", r.Record.ID, r.Record.User, r.Record.Page), Reason: r.Reason}
}

func main() {
	flag.Parse()
	if err := checkFlags(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		flag.Usage()
		os.Exit(2)
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	rejects := strings.TrimSuffix(*out, "/") + "/_rejected"
	opened := map[string]places.Location{}
	for _, name := range []string{*in, *out, rejects, *checkpoint} {
		location, err := places.Open(ctx, name)
		if err != nil {
			return err
		}
		opened[name] = location
	}
	options := []dstream.Option{opened[*checkpoint].Checkpoint, dstream.WithWorkers(*workers)}
	if *etcd != "" {
		options = append(options, dstream.WithCluster(cluster.Config{Etcd: strings.Split(*etcd, ","), Name: *name, Address: *node, Lease: *lease}))
	}
	job := dstream.NewContext(*batch, options...)
	build(job, opened[*in].Place, opened[*out].Place, opened[rejects].Place)
	err := dashboard.Run(ctx, job)
	if n := job.Stats().Rejected; n > 0 {
		log.Printf("%d lines or files could not be used; see %s", n, rejects)
	}
	return err
}

func checkFlags() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case *in == "" || *out == "" || *checkpoint == "":
		return errors.New("give all of -in, -out and -checkpoint")
	case *roll <= 0:
		return fmt.Errorf("-roll is %v; use a positive duration", *roll)
	case (*etcd == "") != (*node == ""):
		return errors.New("give both -etcd and -node, or neither")
	case places.Contains(*in, *out) || places.Contains(*in, *checkpoint) || places.Contains(*out, *checkpoint):
		return errors.New("keep -out and -checkpoint out of -in, and -checkpoint out of -out, or they would be read as data")
	}
	return nil
}
