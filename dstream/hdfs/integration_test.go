//go:build integration

package hdfs_test

import (
	"crypto/rand"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	client "github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/hdfs"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/laketest"
	"github.com/millrace/millrace/internal/testing/storagetest"
)

func fresh(t *testing.T) hdfs.Config {
	address := os.Getenv("MILLRACE_HDFS")
	require.NotEmpty(t, address, `run "scripts/servers start hdfs" and eval "$(scripts/servers env)"`)
	c, err := client.NewClient(client.ClientOptions{Addresses: []string{address}, User: "millrace"})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return hdfs.Config{Client: c, Dir: "/hdfstest/" + rand.Text(), Logger: slog.New(slog.DiscardHandler)}
}

func TestIntegrationPlace(t *testing.T) { laketest.CheckPlace(t, hdfs.NewPlace(fresh(t))) }

func TestIntegrationStorage(t *testing.T) {
	storagetest.Run(t, func() storage.Storage { return hdfs.New(fresh(t)) })
}

func TestIntegrationJobOutlastsCrashesAndAnOutage(t *testing.T) {
	servers := func(command string) error { return exec.Command(os.Getenv("MILLRACE_SERVERS"), command, "hdfs").Run() }
	var starting errgroup.Group
	defer func() { assert.NoError(t, starting.Wait()) }()
	p := streamtest.New(time.Second, dstream.WithStorage(hdfs.New(fresh(t))))
	numbers, input := dstream.NewPush[int](p.Context())
	sums := streamtest.Record(dstream.Window(numbers, time.Minute, time.Second).Reduce(func(a, b int) int { return a + b }))
	for round := 1; round <= 3; round++ {
		require.NoError(t, p.Start())
		if round == 2 {
			require.NoError(t, servers("stop"))
			starting.Go(func() error { return servers("start") })
		}
		require.NoError(t, input.Push(t.Context(), round))
		require.NoError(t, p.CrashInBatch())
	}
	require.NoError(t, p.Start())
	assert.Equal(t, []int{1, 3, 6}, sums.Records())
	require.NoError(t, p.Close())
}
