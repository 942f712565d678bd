// Package record holds the shapes of records that every layer shares. The public
// packages give them their names through aliases.
package record

import "fmt"

// Pair is a key with a value.
type Pair[K, V any] struct {
	Key   K `json:"key"`
	Value V `json:"value"`
}

// String gives the pair as Spark prints a tuple: (key,value).
func (p Pair[K, V]) String() string { return fmt.Sprintf("(%v,%v)", p.Key, p.Value) }

// Joined holds the two sides of a join.
type Joined[L, R any] struct {
	Left  L `json:"left"`
	Right R `json:"right"`
}

// String gives the sides as Spark prints a tuple: (left,right).
func (j Joined[L, R]) String() string { return fmt.Sprintf("(%v,%v)", j.Left, j.Right) }

// Optional is a value that may be missing. Value is the zero value unless Valid is set.
type Optional[T any] struct {
	Value T    `json:"value"`
	Valid bool `json:"valid"`
}

// String gives the value as Spark prints an Option: Some(value) or None.
func (o Optional[T]) String() string {
	if !o.Valid {
		return "None"
	}
	return fmt.Sprintf("Some(%v)", o.Value)
}
