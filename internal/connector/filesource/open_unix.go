//go:build unix

package filesource

import (
	"io/fs"
	"os"
	"syscall"
)

// openFile does not wait for a writer if path is a named pipe.
func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func fileNumber(_ *os.File, info fs.FileInfo) uint64 { return numberIn(info) }

func numberIn(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}
