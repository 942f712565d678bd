//go:build linux

package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"time"

	"github.com/millrace/millrace/bench/internal/profile"
)

// orderVariable holds, as JSON, the job that this process is to run. Each job has a process of its own, so
// that its memory can be measured.
const orderVariable = "BACKLOG_JOB"

// order describes a job.
type order struct {
	Batch      time.Duration
	Checkpoint string
	// A word count reads a file or a topic, and its sink sleeps in each write.
	File, Broker, Topic string
	SinkTakes           time.Duration
	// A job that writes Parquet has these instead. Etcd is empty for a single process.
	In, Out, Etcd, Cluster, Address string
	Rows                            int64
}

// command returns the process of a job, run through the prefix if there is one.
func (o order) command(ctx context.Context, prefix ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(o)
	words := append(prefix, self)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), orderVariable+"="+string(text)), os.Stderr
	return cmd, err
}

// obey runs a job, and profiles it if $PROFILE names a file.
func obey(ctx context.Context, text string) error {
	var o order
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	stop, err := profile.Start()
	if err != nil {
		return err
	}
	defer stop()
	if o.In != "" {
		return writeParquet(ctx, o)
	}
	return countWords(ctx, o)
}
