//go:build integration && linux

package main

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/millrace/millrace/internal/testing/proctest"
)

// deployed starts a node with the arguments of a unit or a manifest. The fleet's own flags follow, and so take the place
// of the addresses and paths.
func (f *fleet) deployed(args []string, generation string, more ...string) *proctest.Process {
	expand := strings.NewReplacer("${GENERATION}", generation, "$(GENERATION)", generation, "$(POD_IP)", "127.0.0.1")
	var expanded []string
	for _, arg := range args {
		expanded = append(expanded, expand.Replace(arg))
	}
	return f.run(nil, slices.Concat([]string{f.binary}, expanded, f.flags, more)...)
}

func terminate(t testing.TB, p *proctest.Process) {
	p.Signal(syscall.SIGTERM)
	require.Zero(t, p.Wait(), p.Stderr())
}

func underSystemd(f *fleet) {
	t := f.t
	unit, err := os.ReadFile("wordcount.service")
	require.NoError(t, err)
	command := regexp.MustCompile(`(?m)^ExecStart=\S+(.*)$`).FindStringSubmatch(strings.ReplaceAll(string(unit), "\\\n", " "))
	start := func(more ...string) *proctest.Process {
		return f.deployed(strings.Fields(command[1]), "1", append(more, "-tls", "", "-savepoints", t.TempDir())...)
	}
	crashing := start()
	f.catchUp(crashing)
	crashing.Kill()
	old := start()
	f.catchUp(old)

	dryRun := start("-dry-run", "-batch", "50ms")
	require.Zero(t, dryRun.Wait(), dryRun.Stderr())
	require.Equal(t, "the batch interval was 100ms and is now 50ms\n", dryRun.Stdout())
	terminate(t, old)
	f.finish(start("-batch", "50ms"))
}

func onKubernetes(f *fleet) {
	t := f.t
	type probe struct {
		HTTPGet struct{ Path string } `yaml:"httpGet"`
	}
	var manifest struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Args      []string
						Liveness  probe `yaml:"livenessProbe"`
						Readiness probe `yaml:"readinessProbe"`
					}
				}
			}
		}
	}
	text, err := os.ReadFile("kubernetes.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &manifest))
	container := manifest.Spec.Template.Spec.Containers[0]
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	pod := func(generation string) *proctest.Process {
		p := f.deployed(container.Args, generation, "-ui", "127.0.0.1:0")
		url := strings.TrimSuffix(p.AwaitLog(`dashboard at (\S+)`), "/")
		for _, path := range []string{container.Liveness.HTTPGet.Path, container.Readiness.HTTPGet.Path} {
			p.Await(path, func() bool {
				answer, err := client.Get(url + path)
				return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
			})
		}
		return p
	}
	old := []*proctest.Process{pod("1"), pod("1")}
	f.drop(20_000)
	first := pod("2")
	for _, p := range old {
		require.Zero(t, p.Wait(), p.Stderr())
	}
	restarted := f.deployed(container.Args, "1", "-ui", "127.0.0.1:0")
	require.NotZero(t, restarted.Wait())
	require.Contains(t, restarted.Stderr(), "has taken over with 2")
	second := pod("2")
	f.catchUp(second)
	terminate(t, first)
	f.finish(second)
}
