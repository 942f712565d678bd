// Command cluster is the recoverable word count on any number of nodes.
//
//	cluster -etcd URL -node HOST:PORT [-batch 1s] -checkpoint DIR_OR_URL -out DIR -dir IN
//
// Start it once for each node, with the same flags but for -node. All nodes must see the same
// directories. The checkpoint may also be s3://BUCKET/PREFIX, which is reached as the AWS
// environment variables say. The script local.sh starts etcd and three nodes on this machine, and
// wordcount.service and kubernetes.yaml run it under systemd and on Kubernetes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/actors/cluster"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/examples/internal/totals"
)

var (
	etcd       = flag.String("etcd", "", "etcd's `URLs`, separated by commas (required)")
	node       = flag.String("node", "", "the `host:port` at which other nodes reach this one (required)")
	checkpoint = flag.String("checkpoint", "", "shared `directory`, or s3://bucket/prefix, for the log and the totals (required)")
	out        = flag.String("out", "", "shared `directory` that gets a file for each batch (required)")
	dir        = flag.String("dir", "", "read the files that appear in this shared `directory` (required)")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	workers    = flag.Int("workers", runtime.GOMAXPROCS(0), "how many tasks run at once on each node")
	name       = flag.String("name", "wordcount", "tells this job from others in the same etcd")
	lease      = flag.Duration("lease", 10*time.Second, "how long a silent node stays a member")
	certs      = flag.String("tls", "", "`directory` with ca.pem, cert.pem and key.pem, for mutual TLS between nodes")
	plaintext  = flag.Bool("allow-plaintext", false, "listen beyond loopback without TLS")
	generation = flag.Int64("generation", 0, "the `number` of this deploy; a higher one takes the job over from a lower one")
	savepoints = flag.String("savepoints", "", "shared `directory` for a savepoint each hour, of which a day's are kept")
	dryRun     = flag.Bool("dry-run", false, "only tell whether this program would open the checkpoint, and what it would change")
)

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

	store, err := openCheckpoint(ctx, *checkpoint)
	if err != nil {
		return err
	}
	mutual, err := loadTLS(*certs)
	if err != nil {
		return err
	}
	options := []dstream.Option{store, dstream.WithWorkers(*workers), dstream.WithCluster(cluster.Config{
		Etcd: strings.Split(*etcd, ","), Name: *name, Address: *node,
		Lease: *lease, TLS: mutual, AllowPlaintext: *plaintext, Generation: *generation,
	})}
	if *savepoints != "" {
		options = append(options, dstream.WithSavepoints(time.Hour, 24, func(name string) dstream.Storage {
			return dstream.Dir(filepath.Join(*savepoints, name))
		}))
	}
	job := dstream.NewContext(*batch, options...)
	totals.Write(dstream.TextFiles(job, *dir), *out)
	if *dryRun {
		return tryUpgrade(ctx, job)
	}
	return dashboard.Run(ctx, job)
}

func tryUpgrade(ctx context.Context, job *dstream.Context) error {
	changes, err := job.DryRun(ctx)
	for _, change := range changes {
		fmt.Println(change)
	}
	return err
}

func checkFlags() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case *etcd == "" || *node == "" || *checkpoint == "" || *out == "" || *dir == "":
		return errors.New("give all of -etcd, -node, -checkpoint, -out and -dir")
	}
	return totals.CheckDirectories(*dir, *out, *checkpoint)
}
