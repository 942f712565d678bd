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
const quickChecks = 30

// fix sets the defaults, and reports whether the number of cases was left to them.
var fix = sync.OnceValue(func() (byDefault bool) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // a valid number
	}
	byDefault = true
	flag.Visit(func(given *flag.Flag) { byDefault = byDefault && given.Name != "rapid.checks" })
	if byDefault {
		setChecks(quickChecks)
	}
	return byDefault
})

func setChecks(cases int) {
	_ = flag.Lookup("rapid.checks").Value.Set(strconv.Itoa(cases)) // a valid number
}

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
	if byDefault := fix(); byDefault {
		setChecks(cases)
		defer setChecks(quickChecks)
	}
	Check(t, property)
}
