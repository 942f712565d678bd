//go:build integration && linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/certtest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

const (
	loopback = "127.0.0.1"
	aWhile   = 400 * time.Millisecond
)

func TestIntegrationFaults(t *testing.T) {
	binary := proctest.Build(t, ".")
	for name, fault := range map[string]func(*fleet){
		"kill of a worker and of the leader": killWorkerAndLeader,
		"the same on S3":                     func(f *fleet) { killWorkerAndLeader(onS3(f)) },
		"pause of the leader":                pauseLeader,
		"stall of etcd":                      stallEtcd,
		"one node to three and back":         growAndShrink,
		"malformed messages":                 sendMalformed,
		"the systemd unit":                   underSystemd,
		"the Kubernetes manifest":            onKubernetes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fault(newFleet(t, binary, loopback))
		})
	}
	t.Run("partition", func(t *testing.T) {
		t.Parallel()
		cutOffLeader(t, binary)
	})
}

func killWorkerAndLeader(f *fleet) {
	nodes := f.start(3)
	f.feed(aWhile)
	nodes[1].Kill()
	f.feed(aWhile)
	f.catchUp(nodes[0])
	fourth := f.join(3, nil)
	f.feed(aWhile)
	nodes[0].Kill()
	f.feed(aWhile)
	f.finish(nodes[2], fourth)
}

// onS3 moves the checkpoint to the test store, with static keys and no look-up of any other.
func onS3(f *fleet) *fleet {
	require.NotEmpty(f.t, os.Getenv("MILLRACE_S3"), "start the servers with scripts/servers")
	f.flags = append(f.flags, "-checkpoint", fmt.Sprintf("s3://%s/cluster-%d", os.Getenv("MILLRACE_S3_BUCKET"), time.Now().UnixNano()))
	f.environment = []string{
		"env", "AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=" + os.Getenv("MILLRACE_S3"),
		"AWS_ACCESS_KEY_ID=" + os.Getenv("MILLRACE_S3_KEY"), "AWS_SECRET_ACCESS_KEY=" + os.Getenv("MILLRACE_S3_SECRET"),
	}
	return f
}

func pauseLeader(f *fleet) {
	nodes := f.start(3)
	f.feed(aWhile)
	nodes[0].Signal(syscall.SIGSTOP)
	f.feed(aWhile)
	f.catchUp(nodes[1])
	f.feed(aWhile)
	nodes[0].Signal(syscall.SIGCONT)
	f.feed(aWhile)
	nodes[0].AwaitLog("lost its membership(?s:.*)nodes=3 .* leading=false")
	f.finish(nodes...)
}

func stallEtcd(f *fleet) {
	nodes := f.start(3)
	f.feed(aWhile)
	f.etcd.Signal(syscall.SIGSTOP)
	f.feed(10 * time.Second)
	f.etcd.Signal(syscall.SIGCONT)
	for _, p := range nodes {
		p.AwaitLog("lost its membership(?s:.*)nodes=3")
	}
	f.finish(nodes...)
}

func growAndShrink(f *fleet) {
	f.flags = append(f.flags, "-tls", certtest.New(f.t).Dir)
	var nodes []*proctest.Process
	for n := range 3 {
		nodes = append(nodes, f.join(n+1, nil))
		f.feed(aWhile)
	}
	for _, p := range []*proctest.Process{nodes[0], nodes[2]} {
		p.Stop()
		f.feed(aWhile)
	}
	f.awaitNodes(nodes[1], 1)
	f.finish(nodes[1])
}

// cutOffLeader drops all packets between two network namespaces that it makes. The leader, alone in
// one, still reaches the directories, so only the fence keeps it from writing.
func cutOffLeader(t *testing.T, binary string) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make network namespaces")
	}
	ip := func(format string, args ...any) {
		output, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	main, far := fmt.Sprint("millrace-main-", os.Getpid()), fmt.Sprint("millrace-far-", os.Getpid())
	for _, name := range []string{main, far} {
		ip("netns add %s", name)
		t.Cleanup(func() { ip("netns delete %s", name) })
	}
	ip("link add wire netns %s type veth peer name wire netns %s", main, far)
	for i, name := range []string{main, far} {
		ip("-n %s address add 192.0.2.%d/24 dev wire", name, i+1)
		ip("-n %s link set wire up", name)
		ip("-n %s link set lo up", name)
	}
	in := func(name string) []string { return []string{"ip", "netns", "exec", name} }

	f := newFleet(t, binary, "192.0.2.1", in(main)...)
	f.flags = append(f.flags, "-allow-plaintext")
	leader := f.join(1, in(far), "-node", "192.0.2.2:0")
	second, third := f.join(2, in(main)), f.join(3, in(main))
	f.feed(aWhile)
	ip("netns exec %s nft add table ip cut ; add chain ip cut in { type filter hook input priority 0 ; policy drop ; } ; "+
		"add chain ip cut out { type filter hook output priority 0 ; policy drop ; }", far)
	f.feed(aWhile)
	f.catchUp(second)
	f.awaitNodes(second, 2)
	ip("netns exec %s nft delete table ip cut", far)
	f.feed(aWhile)
	leader.AwaitLog("lost its membership(?s:.*)nodes=3")
	f.finish(second, third, leader)
}
