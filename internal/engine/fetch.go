package engine

import (
	"reflect"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Fetcher is a partition of an operator's state that has keys on disk. Reading them together and in order
// costs a fraction of reading each when its record comes.
type Fetcher interface {
	// Want notes keys that are about to be needed, and Fetch brings those into memory.
	Want(keys raw.Column)
	Fetch() error
}

// Failure is what the engine's own code panics with to end a task where it cannot return an error. It is
// reported as Err, and no record is blamed or set aside for it.
type Failure struct{ Err error }

// passOn panics again with a recovered value that is a [Failure].
func passOn(recovered any) {
	if failure, ok := recovered.(Failure); ok {
		panic(failure)
	}
}

// fetching returns an input of the operator, and what each task must call before it scans that.
func (k Keyed) fetching(in *Data) (*Data, func(t *Task, p int) error) {
	var fetchers [][]Fetcher
	if typ := in.Type.Go; in.env.Fetchers != nil && typ.Kind() == reflect.Struct && typ.NumField() > 0 && typ.Field(0).Type == k.Key.Go {
		fetchers = in.env.Fetchers(k.Op, k.Key)
	}
	if fetchers == nil {
		return in, func(*Task, int) error { return nil }
	}
	in = Cache(k.Op, in) // it is scanned twice
	return in, func(t *Task, p int) error {
		err := in.scan(t, p, func(chunk raw.Slice) error {
			t.Enter(k.Op)
			for _, f := range fetchers[p] {
				f.Want(in.Type.Column(chunk, 0))
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, f := range fetchers[p] {
			if err := f.Fetch(); err != nil {
				return k.Op.Errorf("%w", err)
			}
		}
		return nil
	}
}
