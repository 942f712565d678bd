// Package memstore keeps a checkpoint in memory, for tests that run under testing/synctest.
//
// A [Store] outlives the processes that use it. Give each of them a [Link], which can be slow, fail
// or be cut at any call.
package memstore

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Store is a dstream.Storage that answers at once and never fails. The zero value is empty and ready.
type Store struct {
	// Writing, if set, is told of each write just before it takes effect, with the store as it is
	// then. No other call runs meanwhile. It must not keep before.
	Writing func(before *Store, name string, data []byte)

	mu      sync.Mutex
	objects map[string]object
}

type object struct {
	data    []byte
	written time.Time
}

func (*Store) String() string { return "memory" }

// Get returns a part of an object.
func (s *Store) Get(_ context.Context, name string, offset, length int64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.objects[name]
	if !ok {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	data := found.data[min(offset, int64(len(found.data))):]
	if length >= 0 {
		data = data[:min(length, int64(len(data)))]
	}
	return bytes.Clone(data), nil
}

// Put stores an object.
func (s *Store) Put(_ context.Context, name string, data ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write(name, data)
	return nil
}

// Create stores an object unless it exists.
func (s *Store) Create(_ context.Context, name string, data ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, exists := s.objects[name]; exists {
		return fmt.Errorf("%s: %w", name, fs.ErrExist)
	}
	s.write(name, data)
	return nil
}

func (s *Store) write(name string, pieces [][]byte) {
	if s.objects == nil {
		s.objects = map[string]object{}
	}
	data := bytes.Join(pieces, nil)
	if s.Writing != nil {
		s.Writing(&Store{objects: s.objects}, name, data)
	}
	s.objects[name] = object{data, time.Now()}
}

// List returns the sorted names that start with prefix.
func (s *Store) List(_ context.Context, prefix string) ([]string, error) {
	return slices.Sorted(maps.Keys(s.Ages(prefix))), nil
}

// Delete removes an object.
func (s *Store) Delete(_ context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, name)
	return nil
}

// Ages returns how long ago each object whose name starts with prefix was written.
func (s *Store) Ages(prefix string) map[string]time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	ages := make(map[string]time.Duration, len(s.objects))
	for name, found := range s.objects {
		if strings.HasPrefix(name, prefix) {
			ages[name] = now.Sub(found.written)
		}
	}
	return ages
}
