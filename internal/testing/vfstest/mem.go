// Package vfstest is a disk in memory that fails and crashes on demand. Begin with [NewMem].
package vfstest

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/journal/vfs"
)

// Mem is a disk in memory that forgets, in a crash, whatever was not synced.
type Mem struct {
	mu      sync.Mutex
	dirs    map[string]*memDir
	locks   map[string]bool
	boot    int // rises with each crash, which voids open files and locks
	written int64
	faults
}

type memDir struct {
	live, durable map[string]*inode
}

// inode is a file's content. Files only grow, so data[:synced] is what is durable.
type inode struct {
	data   []byte
	synced int
}

// NewMem returns an empty disk.
func NewMem() *Mem {
	m := &Mem{dirs: map[string]*memDir{}, locks: map[string]bool{}}
	m.mkdirAll(".")
	m.mkdirAll(string(filepath.Separator))
	return m
}

// BytesWritten returns the number of bytes ever written.
func (m *Mem) BytesWritten() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.written
}

// BytesHeld returns the total size of the files that have a name.
func (m *Mem) BytesHeld() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	var held int64
	seen := map[*inode]bool{}
	for _, dir := range m.dirs {
		for _, node := range dir.live {
			if !seen[node] {
				seen[node] = true
				held += int64(len(node.data))
			}
		}
	}
	return held
}

// do runs one operation under the lock, unless a fault stops it.
func (m *Mem) do(op, path string, run func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.next(op, path)
	if err == nil {
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (m *Mem) find(path string) (*inode, error) {
	if dir := m.dirs[filepath.Dir(path)]; dir != nil {
		if node := dir.live[filepath.Base(path)]; node != nil {
			return node, nil
		}
	}
	return nil, fs.ErrNotExist
}

func (m *Mem) bind(path string, node *inode) error {
	dir := m.dirs[filepath.Dir(path)]
	if dir == nil {
		return fs.ErrNotExist
	}
	dir.live[filepath.Base(path)] = node
	return nil
}

func (m *Mem) bindNew(path string, node *inode) error {
	if _, err := m.find(path); err == nil {
		return fs.ErrExist
	}
	return m.bind(path, node)
}

func (m *Mem) unbind(path string) {
	delete(m.dirs[filepath.Dir(path)].live, filepath.Base(path))
}

func (m *Mem) mkdirAll(path string) {
	for path = filepath.Clean(path); m.dirs[path] == nil; path = filepath.Dir(path) {
		m.dirs[path] = &memDir{live: map[string]*inode{}, durable: map[string]*inode{}}
	}
}

// Create implements [vfs.FS].
func (m *Mem) Create(path string) (vfs.File, error) {
	file := &memFile{disk: m, path: path, node: &inode{}}
	err := m.do("create", path, func() error {
		file.boot = m.boot
		return m.bindNew(path, file.node)
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Read implements [vfs.FS].
func (m *Mem) Read(path string, offset, length int64) (data []byte, err error) {
	err = m.do("read", path, func() error {
		node, err := m.find(path)
		if err != nil {
			return err
		}
		if offset < 0 {
			return fs.ErrInvalid
		}
		from, to := vfs.Clip(int64(len(node.data)), offset, length)
		data = append([]byte{}, node.data[from:to]...)
		return nil
	})
	return data, err
}

// Link implements [vfs.FS].
func (m *Mem) Link(from, to string) error {
	return m.do("link", to, func() error {
		node, err := m.find(from)
		if err != nil {
			return err
		}
		return m.bindNew(to, node)
	})
}

// Rename implements [vfs.FS].
func (m *Mem) Rename(from, to string) error {
	return m.do("rename", to, func() error {
		node, err := m.find(from)
		if err != nil || filepath.Clean(from) == filepath.Clean(to) {
			return err
		}
		if err := m.bind(to, node); err != nil {
			return err
		}
		m.unbind(from)
		return nil
	})
}

// Remove implements [vfs.FS].
func (m *Mem) Remove(path string) error {
	return m.do("remove", path, func() error {
		if _, err := m.find(path); err != nil {
			return err
		}
		m.unbind(path)
		return nil
	})
}

// MkdirAll implements [vfs.FS].
func (m *Mem) MkdirAll(path string) error {
	return m.do("mkdir", path, func() error {
		m.mkdirAll(path)
		return nil
	})
}

// ReadDir implements [vfs.FS].
func (m *Mem) ReadDir(path string) (names []string, err error) {
	err = m.do("readdir", path, func() error {
		dir := m.dirs[filepath.Clean(path)]
		if dir == nil {
			return fs.ErrNotExist
		}
		names = slices.Sorted(maps.Keys(dir.live))
		return nil
	})
	return names, err
}

// SyncDir implements [vfs.FS].
func (m *Mem) SyncDir(path string) error {
	return m.do("syncdir", path, func() error {
		dir := m.dirs[filepath.Clean(path)]
		if dir == nil {
			return fs.ErrNotExist
		}
		if !m.ignoreDirSyncs {
			dir.durable = maps.Clone(dir.live)
		}
		return nil
	})
}

// Lock implements [vfs.FS].
func (m *Mem) Lock(path string) (unlock func() error, err error) {
	path = filepath.Clean(path)
	err = m.do("lock", path, func() error {
		if m.dirs[filepath.Dir(path)] == nil {
			return fs.ErrNotExist
		}
		if m.locks[path] {
			return vfs.ErrLocked
		}
		m.locks[path] = true
		boot := m.boot
		unlock = sync.OnceValue(func() error {
			m.mu.Lock()
			defer m.mu.Unlock()
			if boot == m.boot {
				delete(m.locks, path)
			}
			return nil
		})
		return nil
	})
	return unlock, err
}

type memFile struct {
	disk   *Mem
	path   string
	node   *inode
	boot   int
	closed bool
}

func (f *memFile) do(op string, run func()) error {
	return f.disk.do(op, f.path, func() error {
		if f.boot != f.disk.boot {
			return ErrCrashed
		}
		if f.closed {
			return fs.ErrClosed
		}
		run()
		return nil
	})
}

func (f *memFile) Write(data []byte) (n int, err error) {
	err = f.do("write", func() {
		n = len(data)
		f.node.data = append(f.node.data, data...)
		f.disk.written += int64(n)
	})
	return n, err
}

func (f *memFile) Sync() error {
	return f.do("sync", func() {
		if !f.disk.ignoreFileSyncs {
			f.node.synced = len(f.node.data)
		}
	})
}

func (f *memFile) Close() error {
	return f.do("close", func() { f.closed = true })
}
