//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a running engine, in a process group of its own.
type process struct {
	cmd     *exec.Cmd
	stdout  *os.File
	started time.Time
}

// startProcess runs command through sh with args appended. Its stderr is ours.
func startProcess(command string, args, env []string) (*process, error) {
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
	started := time.Now()
	if err := cmd.Start(); err != nil {
		r.Close()
		return nil, err
	}
	return &process{cmd, r, started}, nil
}

// kill ends the process group. The leader is reaped only here, so its id
// cannot have passed to another process.
func (p *process) kill() {
	group := -p.cmd.Process.Pid
	_ = syscall.Kill(group, syscall.SIGKILL)
	_ = p.cmd.Wait() // reports the kill
	p.stdout.Close()
	// Give the other members time to go, so that they do not slow the next engine.
	for i := 0; i < 300 && syscall.Kill(group, 0) == nil; i++ {
		time.Sleep(10 * time.Millisecond)
	}
}

// usage is what a process group has used so far.
type usage struct {
	cpu     time.Duration // user and system, including children that have ended
	peakRSS int           // the sum of the live members' peaks, in bytes
}

func (p *process) usage() usage {
	const (
		// Indexes of the fields that follow the name in /proc/PID/stat.
		pgrp, utime, cstime = 2, 11, 14
		clockTick           = 10 * time.Millisecond
	)
	var u usage
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		stat, _ := os.ReadFile(dir + "/stat") // empty if the process has just ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= cstime || fields[pgrp] != strconv.Itoa(p.cmd.Process.Pid) {
			continue
		}
		for _, field := range fields[utime : cstime+1] {
			ticks, _ := strconv.Atoi(field)
			u.cpu += time.Duration(ticks) * clockTick
		}
		status, _ := os.ReadFile(dir + "/status")
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kib int
		_, _ = fmt.Sscan(peak, &kib) // stays 0 if the process has just ended
		u.peakRSS += kib << 10
	}
	return u
}

// harnessCPU returns the CPU time that this process has used.
func harnessCPU() time.Duration {
	var r syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &r) // fails only on bad arguments
	return time.Duration(r.Utime.Nano() + r.Stime.Nano())
}
