//go:build integration && linux

package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/examples/internal/totals/totalstest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

// fleet is one job with an etcd of its own, so that a test may stall it.
type fleet struct {
	*totalstest.Site
	t      testing.TB
	binary string
	etcd   *proctest.Process
	flags  []string
	want   map[string]int
	files  int
	// environment, if set, is an env command that runs each node.
	environment []string
}

// newFleet starts etcd at host. The command in under, if any, runs it.
func newFleet(t testing.TB, binary, host string, under ...string) *fleet {
	require.NotEmpty(t, os.Getenv("MILLRACE_ETCD_BIN"), `run: eval "$(scripts/servers env)"`)
	client, peer := "http://"+net.JoinHostPort(host, freePort(t)), "http://"+net.JoinHostPort(host, freePort(t))
	f := &fleet{Site: totalstest.New(t), t: t, binary: binary, want: map[string]int{}}
	f.etcd = f.run(under, os.Getenv("MILLRACE_ETCD_BIN"), "--data-dir", t.TempDir(), "--listen-client-urls", client, "--advertise-client-urls", client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	f.etcd.AwaitLog("ready to serve client requests")
	f.flags = []string{"-etcd", client, "-node", host + ":0", "-checkpoint", f.Checkpoint, "-out", f.Out, "-dir", f.In, "-batch", "100ms", "-lease", "2s"}
	return f
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (f *fleet) run(under []string, command ...string) *proctest.Process {
	command = slices.Concat(under, command)
	return proctest.Start(f.t, command[0], command[1:]...)
}

// join starts a node, and returns once it is one of so many at work.
func (f *fleet) join(nodes int, under []string, flags ...string) *proctest.Process {
	p := f.run(under, slices.Concat(f.environment, []string{f.binary}, f.flags, flags)...)
	f.awaitNodes(p, nodes)
	return p
}

// start starts n nodes, of which the first leads.
func (f *fleet) start(n int) (nodes []*proctest.Process) {
	for i := range n {
		nodes = append(nodes, f.join(i+1, nil))
	}
	return nodes
}

var begun = regexp.MustCompile(`the epoch has begun epoch=\d+ nodes=(\d+)|the epoch has ended`)

// awaitNodes waits until p is in an epoch of so many nodes.
func (f *fleet) awaitNodes(p *proctest.Process, nodes int) {
	f.t.Helper()
	p.Await(fmt.Sprintf("an epoch of %d nodes", nodes), func() bool {
		epochs := begun.FindAllStringSubmatch(p.Stderr(), -1)
		return len(epochs) > 0 && epochs[len(epochs)-1][1] == strconv.Itoa(nodes)
	})
}

// drop adds a file with 100 words that every file has, and one of its own.
func (f *fleet) drop(lines int) {
	f.files++
	name := fmt.Sprintf("f%05d", f.files)
	line := []byte(name)
	f.want[name] = lines
	for i := range 100 {
		line = fmt.Appendf(line, " w%d", i)
		f.want[fmt.Sprint("w", i)] += lines
	}
	f.Drop(name, bytes.Repeat(append(line, '\n'), lines))
}

// feed drops files for about d, and leaves the last ones under way.
func (f *fleet) feed(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(30 * time.Millisecond) {
		f.drop(1 + f.files%50)
	}
	f.drop(20_000)
}

// catchUp waits, while p lives, until all input so far has been counted.
func (f *fleet) catchUp(p *proctest.Process) {
	f.t.Helper()
	f.drop(1)
	p.Await("every line", func() bool { return f.Read()["w0"] >= f.want["w0"] })
}

// finish stops the nodes, and checks that each word was counted exactly once.
func (f *fleet) finish(nodes ...*proctest.Process) {
	f.t.Helper()
	f.catchUp(nodes[0])
	for _, p := range nodes {
		p.Stop()
	}
	require.Equal(f.t, f.want, f.Settled())
}
