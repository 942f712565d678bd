//go:build linux

// Package process runs the engines of the benchmarks, and measures what they use.
package process

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// Process is a running engine, in a process group of its own.
type Process struct {
	cmd     *exec.Cmd
	Stdin   io.Writer
	Stdout  *os.File
	Started time.Time
}

// Start runs command through sh with args appended. Its stderr is ours.
func Start(command string, args, env []string) (*Process, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	// Best effort: with a larger pipe the engine waits less for the harness.
	const setPipeSize = 1031 // F_SETPIPE_SZ
	_, _, _ = syscall.Syscall(syscall.SYS_FCNTL, w.Fd(), setPipeSize, 1<<20)

	cmd := exec.Command("sh", append([]string{"-c", command + ` "$@"`, "sh"}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = w, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	started := time.Now()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return &Process{cmd, stdin, r, started}, nil
}

// Kill ends the process group. The leader is reaped only here, so its id
// cannot have passed to another process.
func (p *Process) Kill() {
	group := -p.cmd.Process.Pid
	_ = syscall.Kill(group, syscall.SIGKILL)
	_ = p.cmd.Wait() // reports the kill
	p.Stdout.Close()
	// Give the other members time to go, so that they do not slow the next engine.
	for i := 0; i < 300 && syscall.Kill(group, 0) == nil; i++ {
		time.Sleep(10 * time.Millisecond)
	}
}

// Stop gives the process group a moment to end by itself, as a profile needs, and then kills it.
func (p *Process) Stop() {
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGTERM)
	time.Sleep(time.Second)
	p.Kill()
}

// Usage is what a process group has used so far.
type Usage struct {
	CPU     time.Duration // user and system, including children that have ended
	PeakRSS int           // the sum of the live members' peaks, in bytes
}

// Usage looks at every process of the group.
func (p *Process) Usage() Usage {
	// Indexes of the fields that follow the name in /proc/PID/stat.
	const pgrp, utime, cstime = 2, 11, 14
	var u Usage
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		stat, _ := os.ReadFile(dir + "/stat") // empty if the process has just ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= cstime || fields[pgrp] != strconv.Itoa(p.cmd.Process.Pid) {
			continue
		}
		for _, field := range fields[utime : cstime+1] {
			ticks, _ := strconv.Atoi(field)
			u.CPU += time.Duration(ticks) * clockTick
		}
		u.PeakRSS += peakIn(dir)
	}
	return u
}

// peakIn returns the peak resident bytes of the process with that directory, or 0 if it has just ended.
func peakIn(dir string) int {
	status, _ := os.ReadFile(dir + "/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, _ = fmt.Sscan(peak, &kib)
	return kib << 10
}

// OwnPeak returns the peak resident bytes of this process.
func OwnPeak() int { return peakIn("/proc/self") }

// OwnCPU returns the CPU time that this process has used.
func OwnCPU() time.Duration {
	var r syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &r) // fails only on bad arguments
	return time.Duration(r.Utime.Nano() + r.Stime.Nano())
}

// MachineBusy returns the time that all cores together have spent on anything but waiting.
func MachineBusy() time.Duration {
	stat, _ := os.ReadFile("/proc/stat") // without it the result is 0
	var user, nice, system, idle, io, irq, softIRQ int64
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &io, &irq, &softIRQ)
	return time.Duration(user+nice+system+irq+softIRQ) * clockTick
}
