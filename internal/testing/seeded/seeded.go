// Package seeded runs property tests from a fixed seed, so that every run tries the same cases.
// To try others, pass -rapid.seed and -rapid.checks to go test.
package seeded

import (
	"flag"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// quickChecks is how many cases a property gets by default, so that the whole suite stays quick under -race.
const quickChecks = "30"

var fix = sync.OnceFunc(func() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // a valid number
	}
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		_ = checks.Value.Set(quickChecks) // likewise
	}
})

// Check is rapid.Check with the fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	fix()
	rapid.Check(t, property)
}

// CheckFew is Check for a property that is slow to try: unless -rapid.checks says otherwise, it gets so
// many cases. The test must not be parallel.
func CheckFew(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	checks := flag.Lookup("rapid.checks")
	if checks.Value.String() == checks.DefValue {
		_ = checks.Value.Set(strconv.Itoa(cases)) // both are valid numbers
		defer func() { _ = checks.Value.Set(checks.DefValue) }()
	}
	Check(t, property)
}
