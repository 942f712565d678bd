// Package proctest builds a command and runs it as a real process, for tests that kill it.
//
// Call [Build] once and share the binary among subtests, because linking takes seconds. Methods that
// can fail the test must be called on the test's goroutine.
package proctest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait. It is long so that a loaded machine fails no test.
const patience = 90 * time.Second

// Build compiles the main package pkg, such as ".", and returns the binary, which lasts as long as t.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "command.exe")
	output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, pkg).CombinedOutput()
	require.NoError(t, err, "building %s:\n%s", pkg, output)
	return binary
}

// Process is a running command.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

// Start runs binary. The process is killed, at the latest, when the test ends.
func Start(t testing.TB, binary string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(binary, args...), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // the outcome is read from ProcessState
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it may have ended
		<-p.ended
	})
	return p
}

// Stdout returns what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends sig, such as SIGSTOP, and does not wait.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	err := p.cmd.Process.Signal(sig)
	if !errors.Is(err, os.ErrProcessDone) {
		require.NoError(p.t, err)
	}
}

// Kill sends SIGKILL and waits for the end. It fails the test if the process had ended by itself.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	require.Equal(p.t, -1, p.Wait(), "the process ended before it was killed:\n%s", p.Stderr())
}

// Stop interrupts the process, as Ctrl-C does, and fails the test unless it then exits with 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(os.Interrupt)
	require.Zero(p.t, p.Wait(), "the exit code after an interrupt:\n%s", p.Stderr())
}

// Wait returns the exit code once the process has ended, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("the process did not end within %v:\n%s", patience, p.Stderr())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Await polls until done returns true. It fails the test, naming what it waited for, if the process
// ends first or it takes too long.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	deadline := time.After(patience)
	for pause := time.Millisecond; !done(); pause = min(pause+pause/4, 100*time.Millisecond) {
		select {
		case <-p.ended:
			require.True(p.t, done(), "waiting for %s: the process ended (%v):\n%s", what, p.cmd.ProcessState, p.Stderr())
			return
		case <-deadline:
			p.t.Fatalf("waited %v for %s:\n%s", patience, what, p.Stderr())
		case <-time.After(pause):
		}
	}
}

// AwaitLog waits until standard error matches the regular expression, and returns the text of its
// last group, or the whole match if it has none.
func (p *Process) AwaitLog(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	var match []string
	p.Await("a log line like "+pattern, func() bool {
		match = expression.FindStringSubmatch(p.Stderr())
		return match != nil
	})
	return match[len(match)-1]
}

// transcript is a buffer that is read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *transcript) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
