// Package profile lets the benchmarks' jobs be profiled where they are measured.
package profile

import (
	"os"
	"runtime/pprof"
)

// Start begins a CPU profile if $PROFILE names a file for it.
func Start() (stop func(), err error) {
	path := os.Getenv("PROFILE")
	if path == "" {
		return func() {}, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		file.Close()
	}, pprof.StartCPUProfile(file)
}
