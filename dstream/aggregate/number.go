package aggregate

import (
	"cmp"
	"math"
)

// Number is a type that can be added up.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum adds values up, in their own type. With Add(1) it counts.
type Sum[N Number] struct {
	Value N `json:"value"`
}

// Add takes in a value.
func (s *Sum[N]) Add(value N) { s.Value += value }

// Merge takes in the values of other.
func (s *Sum[N]) Merge(other *Sum[N]) { s.Value += other.Value }

// Min keeps the least value. As with the built-in min, one NaN makes that NaN.
type Min[T cmp.Ordered] struct {
	Value T    `json:"value"`
	Valid bool `json:"valid"` // false if there has been no value
}

// Add takes in a value.
func (m *Min[T]) Add(value T) {
	if m.Valid {
		value = min(value, m.Value)
	}
	m.Value, m.Valid = value, true
}

// Merge takes in the values of other.
func (m *Min[T]) Merge(other *Min[T]) {
	if other.Valid {
		m.Add(other.Value)
	}
}

// Max is [Min] for the greatest value.
type Max[T cmp.Ordered] struct {
	Value T    `json:"value"`
	Valid bool `json:"valid"`
}

// Add takes in a value.
func (m *Max[T]) Add(value T) {
	if m.Valid {
		value = max(value, m.Value)
	}
	m.Value, m.Valid = value, true
}

// Merge takes in the values of other.
func (m *Max[T]) Merge(other *Max[T]) {
	if other.Valid {
		m.Add(other.Value)
	}
}

// Mean keeps the sum and the number of the values.
type Mean struct {
	Sum   float64 `json:"sum"`
	Count int64   `json:"count"`
}

// Add takes in a value.
func (m *Mean) Add(value float64) { m.Sum, m.Count = m.Sum+value, m.Count+1 }

// Merge takes in the values of other.
func (m *Mean) Merge(other *Mean) { m.Sum, m.Count = m.Sum+other.Sum, m.Count+other.Count }

// Value returns the mean, or NaN if there has been no value.
func (m Mean) Value() float64 {
	if m.Count == 0 {
		return math.NaN()
	}
	return m.Sum / float64(m.Count)
}
