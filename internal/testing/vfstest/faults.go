package vfstest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
)

// ErrCrashed is the error of every operation on a [Mem] that is down.
var ErrCrashed = errors.New("the disk has crashed")

// Op describes an operation on a [Mem].
type Op struct {
	N    int    // counts from 1, over the disk's whole life
	Name string // create, write, sync, close, read, link, rename, remove, mkdir, readdir, syncdir or lock
	Path string // for link and rename, the new name
}

type faults struct {
	ops             int
	hook            func(Op) error
	down            bool
	ignoreFileSyncs bool
	ignoreDirSyncs  bool
}

// next counts an operation and returns the fault that it meets, if any.
func (f *faults) next(name, path string) error {
	if f.down {
		return ErrCrashed
	}
	f.ops++
	if f.hook == nil {
		return nil
	}
	err := f.hook(Op{N: f.ops, Name: name, Path: path})
	f.down = errors.Is(err, ErrCrashed)
	return err
}

// SetHook has hook called before each operation, until the next crash or hook. If it returns
// an error the operation fails without effect, and [ErrCrashed] also takes the disk down.
// The hook runs under the disk's lock, so it must not use the disk.
func (m *Mem) SetHook(hook func(Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// FailAt sets a hook that fails the n-th operation from now, counting from 1, with err.
func (m *Mem) FailAt(n int, err error) {
	m.SetHook(func(Op) error {
		n--
		if n == 0 {
			return err
		}
		return nil
	})
}

// CrashAt sets a hook that takes the disk down at the n-th operation from now.
func (m *Mem) CrashAt(n int) { m.FailAt(n, ErrCrashed) }

// Halt takes the disk down: every operation fails until [Mem.Crash] or [Mem.CrashSeeded].
func (m *Mem) Halt() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = true
}

// Down reports whether the disk is down.
func (m *Mem) Down() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.down
}

// Ops returns the number of operations so far.
func (m *Mem) Ops() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ops
}

// IgnoreSyncs makes syncs of files, of directories, or of both succeed without effect,
// to show that a test notices a missing one.
func (m *Mem) IgnoreSyncs(files, dirs bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ignoreFileSyncs, m.ignoreDirSyncs = files, dirs
}

// Crash cuts the power and brings the disk up again. Unsynced data and names are lost,
// as are locks, open files and the hook.
func (m *Mem) Crash() {
	m.crash(func(int) int { return 0 })
}

// CrashSeeded is like [Mem.Crash], but each unsynced change of a name survives by chance,
// and each file keeps a random prefix of its unsynced data.
func (m *Mem) CrashSeeded(seed uint64) {
	m.crash(rand.New(rand.NewPCG(seed, 0)).IntN)
}

// crash restarts the disk. Each choice(n) is in [0, n), where 0 loses the most.
func (m *Mem) crash(choice func(n int) int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(m.dirs)) {
		m.dirs[path].crash(choice)
	}
	m.boot++
	m.down, m.hook = false, nil
	clear(m.locks)
}

func (d *memDir) crash(choice func(n int) int) {
	either := maps.Clone(d.durable)
	maps.Copy(either, d.live)
	kept := map[string]*inode{}
	for _, name := range slices.Sorted(maps.Keys(either)) {
		node := d.durable[name]
		if node != d.live[name] && choice(2) == 1 {
			node = d.live[name]
		}
		if node == nil {
			continue
		}
		if unsynced := len(node.data) - node.synced; unsynced > 0 {
			node.synced += choice(unsynced + 1)
			node.data = node.data[:node.synced]
		}
		kept[name] = node
	}
	d.live, d.durable = kept, maps.Clone(kept)
}
