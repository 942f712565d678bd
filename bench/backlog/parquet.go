//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	bare "github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/actors/cluster"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/lake/parquet"
)

type visit struct {
	ID   int64  `json:"id" parquet:"id"`
	Time int64  `json:"time" parquet:"time"`
	User string `json:"user" parquet:"user"`
	Page string `json:"page" parquet:"page"`
}

// writeParquet turns JSON lines into Parquet. It prints a line once all nodes are there, and stops once it
// has read all rows.
func writeParquet(ctx context.Context, o order) error {
	options, nodes := []dstream.Option{dstream.WithCheckpoint(o.Checkpoint)}, 0
	if o.Etcd != "" {
		options, nodes = append(options, dstream.WithCluster(cluster.Config{Etcd: []string{o.Etcd}, Name: o.Cluster, Address: o.Address})), 2
	}
	job := dstream.NewContext(o.Batch, options...)
	visits, _ := json.Decode[visit](dstream.TextFiles(job, o.In), dstream.Fail)
	lake.Write(visits, lake.Output[visit]{Place: lake.Dir(o.Out), Format: parquet.Format[visit](), RollAge: 2 * time.Second})
	status, ready := job.Listen(nil).Status, sync.OnceFunc(func() { fmt.Println() })
	job.Listen(func(e dstream.Event) {
		if e.Kind == dstream.BatchCompleted && len(status().Nodes) == nodes {
			ready()
		}
		if job.Stats().Records >= o.Rows {
			job.Stop()
		}
	})
	return job.Run(ctx)
}

// visitFiles is how many files the input has. They are dealt to the nodes by name.
const visitFiles = 400

func parquetCase(ctx context.Context, dir string) error {
	var data []byte
	var rows int64
	for ; len(data) < *megabytes*1e6/4/visitFiles; rows++ {
		data = fmt.Appendf(data, `{"id":%d,"time":%d,"user":"user-%d","page":"/shop/item/%d"}`+"\n",
			rows, 1767225600000+rows*3, rows*7919%100_000, rows*rows%5003)
	}
	source := filepath.Join(dir, "visits")
	if err := os.WriteFile(source, data, 0o600); err != nil {
		return err
	}
	one, err := timeParquet(ctx, source, rows, "0,1")
	if err != nil {
		return err
	}
	two, err := timeParquet(ctx, source, rows, "0", "1")
	if err != nil {
		return err
	}
	all := float64(rows*visitFiles) / 1e6
	fmt.Printf("JSON lines to Parquet: %.1f million rows\none process on two cores: %.2f million rows/s\n", all, all/one.Seconds())
	fmt.Printf("two nodes on a core each: %.2f million rows/s, %.0f%%\n", all/two.Seconds(), 100*one.Seconds()/two.Seconds())
	return nil
}

// timeParquet starts a process for each set of cores, and times them from the arrival of the files to their end.
func timeParquet(ctx context.Context, source string, rows int64, cores ...string) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	name := rand.Text()
	dir := filepath.Join(filepath.Dir(source), name)
	o := order{Batch: 250 * time.Millisecond, Checkpoint: dir + "/checkpoint", In: dir + "/in", Out: dir + "/out", Rows: rows * visitFiles}
	if len(cores) > 1 {
		o.Etcd, o.Cluster = *etcdAt, name
	}
	if err := errors.Join(os.MkdirAll(o.In, 0o700), os.MkdirAll(o.Out, 0o700)); err != nil {
		return 0, err
	}
	nodes, err := startNodes(ctx, o, cores)
	began := time.Now()
	for i := 0; i < visitFiles && err == nil; i++ {
		err = os.Link(source, filepath.Join(o.In, fmt.Sprint("visits-", i)))
	}
	if err != nil {
		return 0, err
	}
	for _, node := range nodes {
		if err := node.Wait(); err != nil {
			return 0, err
		}
	}
	took := time.Since(began)
	return took, checkParquet(o.Out, rows)
}

// startNodes returns once all nodes run batches together.
func startNodes(ctx context.Context, o order, cores []string) (nodes []*exec.Cmd, _ error) {
	var reports []io.Reader
	for _, set := range cores {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		o.Address = free.Addr().String()
		free.Close()
		node, err := o.command(ctx, "taskset", "-c", set)
		if err != nil {
			return nil, err
		}
		report, err := node.StdoutPipe()
		if err == nil {
			err = node.Start()
		}
		if err != nil {
			return nil, err
		}
		nodes, reports = append(nodes, node), append(reports, report)
	}
	for _, report := range reports {
		if _, err := report.Read(make([]byte, 1)); err != nil {
			return nil, fmt.Errorf("a node ended before it was ready: %w", err)
		}
	}
	return nodes, nil
}

// checkParquet fails unless the files have each id once for each input file.
func checkParquet(dir string, rows int64) error {
	type id struct {
		ID int64 `parquet:"id"`
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.parquet")) // the pattern is valid
	counts := make([]int, rows)
	for _, path := range paths {
		ids, err := bare.ReadFile[id](path)
		if err != nil {
			return err
		}
		for _, row := range ids {
			counts[row.ID]++
		}
	}
	for id, n := range counts {
		if n != visitFiles {
			return fmt.Errorf("row %d was written %d times, and not %d", id, n, visitFiles)
		}
	}
	return nil
}
