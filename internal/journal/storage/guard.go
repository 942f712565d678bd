package storage

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/fault"
)

// Guard returns s with its panics turned into errors, since it is called on goroutines that nobody else guards.
func Guard(s Storage) Storage {
	if _, ours := s.(*Directory); ours || s == nil {
		return s
	}
	return guarded{s}
}

type guarded struct{ inner Storage }

const culprit = "the checkpoint's storage"

func (g guarded) String() string {
	if named, ok := g.inner.(fmt.Stringer); ok {
		return fmt.Sprint(named)
	}
	return fmt.Sprintf("%T", g.inner)
}

func (g guarded) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	err = fault.Catch(culprit, func() (err error) {
		data, err = g.inner.Get(ctx, name, offset, length)
		return err
	})
	return data, err
}

func (g guarded) List(ctx context.Context, prefix string) (names []string, err error) {
	err = fault.Catch(culprit, func() (err error) {
		names, err = g.inner.List(ctx, prefix)
		return err
	})
	return names, err
}

func (g guarded) Put(ctx context.Context, name string, data ...[]byte) error {
	return fault.Catch(culprit, func() error { return g.inner.Put(ctx, name, data...) })
}

func (g guarded) Create(ctx context.Context, name string, data ...[]byte) error {
	return fault.Catch(culprit, func() error { return g.inner.Create(ctx, name, data...) })
}

func (g guarded) Delete(ctx context.Context, name string) error {
	return fault.Catch(culprit, func() error { return g.inner.Delete(ctx, name) })
}
