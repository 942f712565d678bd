package memstore

import (
	"context"
	"time"
)

// Call describes a call of a store.
type Call struct {
	Method string // such as "Create"
	Name   string // of the object, or the prefix of a List
}

// Link is one process's way to a store. It is a dstream.Storage.
type Link struct {
	Store *Store
	// Around makes each call by calling do. It may wait before or after that, leave it out, or
	// return another error than do's. It is called concurrently.
	Around func(ctx context.Context, call Call, do func() error) error
}

// Slow returns a link on which each call takes the given time.
func Slow(s *Store, latency time.Duration) Link {
	return Link{s, func(ctx context.Context, _ Call, do func() error) error {
		if err := Sleep(ctx, latency); err != nil {
			return err
		}
		return do()
	}}
}

// Sleep waits for d, or returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l Link) String() string { return l.Store.String() }

// Get returns a part of an object.
func (l Link) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	err = l.Around(ctx, Call{"Get", name}, func() (err error) {
		data, err = l.Store.Get(ctx, name, offset, length)
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Put stores an object.
func (l Link) Put(ctx context.Context, name string, data ...[]byte) error {
	return l.Around(ctx, Call{"Put", name}, func() error { return l.Store.Put(ctx, name, data...) })
}

// Create stores an object unless it exists.
func (l Link) Create(ctx context.Context, name string, data ...[]byte) error {
	return l.Around(ctx, Call{"Create", name}, func() error { return l.Store.Create(ctx, name, data...) })
}

// List returns the sorted names that start with prefix.
func (l Link) List(ctx context.Context, prefix string) (names []string, err error) {
	err = l.Around(ctx, Call{"List", prefix}, func() (err error) {
		names, err = l.Store.List(ctx, prefix)
		return err
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Delete removes an object.
func (l Link) Delete(ctx context.Context, name string) error {
	return l.Around(ctx, Call{"Delete", name}, func() error { return l.Store.Delete(ctx, name) })
}
