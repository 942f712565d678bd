//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// usageFileVariable is set when the go command runs this program as its -toolexec. It names the file
// that gets a line for each run of the compiler: its CPU seconds and its peak bytes.
const usageFileVariable = "MILLRACE_REBUILD_USAGE"

// cost is what one build takes.
type cost struct {
	build    float64 // CPU seconds of the go command, with its compiler and linker
	compiler float64 // CPU seconds of the compiler alone
	peak     float64 // the compiler's resident bytes
}

// workspace is a directory with a user's program. The go command runs in a checkout, and so takes the
// library and its dependencies from there.
type workspace struct{ dir, text string }

func (w workspace) source() string { return filepath.Join(w.dir, "main.go") }

// edit changes the program in a way that no cache has seen.
func (w workspace) edit() error {
	return os.WriteFile(w.source(), fmt.Appendf(nil, "%s\nvar edit = %q\n", w.text, rand.Text()), 0o600)
}

func (w workspace) cacheDependencies(checkout string) error {
	if err := w.edit(); err != nil {
		return err
	}
	imports, _, err := goCommand(checkout, nil, "list", "-f", `{{join .Imports " "}}`, w.source())
	if err != nil {
		return err
	}
	_, _, err = goCommand(checkout, nil, append([]string{"build"}, strings.Fields(imports)...)...)
	return err
}

func (w workspace) rebuild(checkout string) (cost, error) {
	self, err := os.Executable()
	if err != nil {
		return cost{}, err
	}
	usageFile := filepath.Join(w.dir, "usage")
	if err := os.WriteFile(usageFile, nil, 0o600); err != nil {
		return cost{}, err
	}
	if err := w.edit(); err != nil {
		return cost{}, err
	}
	_, ended, err := goCommand(checkout, []string{usageFileVariable + "=" + usageFile},
		"build", "-toolexec", "'"+self+"'", "-o", filepath.Join(w.dir, "program"), w.source())
	if err != nil {
		return cost{}, err
	}
	usage, err := os.ReadFile(usageFile)
	if err != nil {
		return cost{}, err
	}
	compiled := bytes.Count(usage, []byte("\n"))
	if compiled != 1 {
		return cost{}, fmt.Errorf("%d packages were compiled where only the program should be; leave %s and the build cache alone during a run",
			compiled, checkout)
	}
	c := cost{build: cpuSeconds(ended)}
	_, err = fmt.Sscan(string(usage), &c.compiler, &c.peak)
	return c, err
}

func goCommand(checkout string, env []string, args ...string) (output string, ended *os.ProcessState, err error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = checkout, os.Stderr
	cmd.Env = append(cmd.Environ(), env...)
	stdout, err := cmd.Output()
	if err != nil {
		return "", nil, fmt.Errorf("go %s in %s: %w", args[0], checkout, err)
	}
	return string(stdout), cmd.ProcessState, nil
}

// runTool runs a tool for the go command, and notes what it used if it compiled a package.
func runTool(args []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	if filepath.Base(args[0]) != "compile" || slices.Contains(args, "-V=full") {
		return nil
	}
	file, err := os.OpenFile(os.Getenv(usageFileVariable), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	_, err = fmt.Fprintln(file, cpuSeconds(cmd.ProcessState), peakKiB<<10)
	return err
}

// cpuSeconds includes the children that the process waited for.
func cpuSeconds(p *os.ProcessState) float64 { return (p.UserTime() + p.SystemTime()).Seconds() }
