package aggregate

import (
	"encoding/binary"
	"fmt"
	"maps"
	"strconv"

	"github.com/axiomhq/hyperloglog"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Distinct counts different values exactly, and so holds each of them. In JSON it is its count.
type Distinct[T comparable] struct{ Values map[T]struct{} }

// Add takes in a value.
func (d *Distinct[T]) Add(value T) {
	if d.Values == nil {
		d.Values = map[T]struct{}{}
	}
	d.Values[value] = struct{}{}
}

// Merge takes in the values of other.
func (d *Distinct[T]) Merge(other *Distinct[T]) {
	if d.Values == nil {
		d.Values = make(map[T]struct{}, len(other.Values))
	}
	maps.Copy(d.Values, other.Values)
}

// Count returns the number of different values.
func (d Distinct[T]) Count() int { return len(d.Values) }

// MarshalJSON implements json.Marshaler.
func (d Distinct[T]) MarshalJSON() ([]byte, error) { return []byte(strconv.Itoa(d.Count())), nil }

// ApproxDistinct estimates the number of different values with a HyperLogLog sketch of 16 KiB, or less while
// they are few. Its standard error is 0.8%. As text and in JSON it is its count.
type ApproxDistinct struct{ sketch *hyperloglog.Sketch }

// Add takes in a text.
func (d *ApproxDistinct) Add(value string) { d.own().Insert(raw.Bytes(value)) }

// AddInt takes in a number.
func (d *ApproxDistinct) AddInt(value int64) {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(value))
	d.own().Insert(bytes[:])
}

func (d *ApproxDistinct) own() *hyperloglog.Sketch {
	if d.sketch == nil {
		d.sketch = hyperloglog.New14()
	}
	return d.sketch
}

// Merge takes in the values of other.
func (d *ApproxDistinct) Merge(other *ApproxDistinct) {
	if other.sketch != nil {
		must(d.own().Merge(other.sketch))
	}
}

// Count returns the estimate.
func (d ApproxDistinct) Count() int {
	if d.sketch == nil {
		return 0
	}
	// When a sketch leaves its sparse form depends on the order of its values, and the two forms estimate differently.
	dense := hyperloglog.NewNoSparse()
	must(dense.Merge(d.sketch))
	return int(dense.Estimate())
}

// String implements fmt.Stringer.
func (d ApproxDistinct) String() string { return strconv.Itoa(d.Count()) }

// MarshalJSON implements json.Marshaler.
func (d ApproxDistinct) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// MarshalBinary returns the stored form.
func (d ApproxDistinct) MarshalBinary() ([]byte, error) {
	if d.sketch == nil {
		return []byte{formatVersion}, nil
	}
	return d.sketch.AppendBinary([]byte{formatVersion})
}

// UnmarshalBinary reads the stored form.
func (d *ApproxDistinct) UnmarshalBinary(data []byte) error {
	*d = ApproxDistinct{}
	data, err := afterVersion(data)
	if err != nil || len(data) == 0 {
		return err
	}
	var stored hyperloglog.Sketch
	if err := stored.UnmarshalBinary(data); err != nil {
		return fmt.Errorf("aggregate: a stored ApproxDistinct: %w", err)
	}
	return d.own().Merge(&stored) // which refuses another precision
}
