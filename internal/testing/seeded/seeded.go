// Package seeded runs property tests from a fixed seed, so that every run tries the same cases.
// To try others, pass -rapid.seed and -rapid.checks to go test.
package seeded

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var fix = sync.OnceFunc(func() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // a valid number
	}
})

// Check is rapid.Check with the fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	fix()
	rapid.Check(t, property)
}
