// Package diskstate lets a job's keyed state grow past its memory, by keeping the least used keys on a local disk.
//
// Pass [With] to dstream.NewContext. No operator changes, and the results are the same. The checkpoint stays the
// truth: the directory may be deleted whenever the job is not running, and the job may be restarted without the
// option. The store is [Pebble], which only programs that import this package link.
//
// [Pebble]: https://github.com/cockroachdb/pebble
package diskstate

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/driver"
)

const minMemory = 1 << 20

// With keeps about memory bytes of keyed state in memory between batches, and the rest in dir, which is made if
// need be. The limit is for all operators of a node together, and is at least 1 MiB. While a batch runs, the keys
// that it has records for are in memory too, so size its input with dstream.WithMemory. Keys and states must be of
// types that a checkpoint can hold.
//
// Each node needs a directory of its own. A restart that finds it intact does not load the state again. By
// default all state is in memory.
func With(dir string, memory int64) dstream.Option { return with(vfs.Default, dir, memory) }

func with(fs vfs.FS, dir string, memory int64) dstream.Option {
	return func(cfg *driver.Config) {
		if dir == "" || memory < minMemory {
			cfg.Faults = append(cfg.Faults, fmt.Errorf("diskstate: With(%q, %d): give a directory, and at least %d bytes", dir, memory, minMemory))
		}
		cfg.Disk = &directory{fs: fs, path: dir, memory: memory}
	}
}
