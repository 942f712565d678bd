//go:build integration

package main

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/examples/internal/places"
	"github.com/millrace/millrace/examples/internal/places/placestest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

// The test binary is the command too, since linking its clients a second time takes long.
const asCommand = "MILLRACE_HDFSWORDCOUNT_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) == "" {
		os.Exit(m.Run())
	}
	main()
}

func TestIntegrationEachFileIsCountedOnce(t *testing.T) {
	placestest.Prepare(t)
	for _, kind := range placestest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			directory, checkpoint := placestest.New(t, kind), placestest.New(t, kind)
			location, err := places.Open(t.Context(), directory)
			require.NoError(t, err)
			countAfter := func(name, text string) map[string]int {
				require.NoError(t, location.Place.Put(t.Context(), name, []byte(text)))
				p := proctest.Start(t, "env", asCommand+"=1", os.Args[0], "-batch", "100ms", "-once", "-checkpoint", checkpoint, directory)
				require.Zero(t, p.Wait(), p.Stderr())
				counts := map[string]int{}
				for _, match := range regexp.MustCompile(`(?m)^\((\w+),(\d+)\)$`).FindAllStringSubmatch(p.Stdout(), -1) {
					n, _ := strconv.Atoi(match[2])
					counts[match[1]] += n
				}
				return counts
			}
			require.Equal(t, map[string]int{"to": 2, "be": 2, "or": 1, "not": 1}, countAfter("first", "to be or\r\nnot to be"))
			require.Equal(t, map[string]int{"be": 1}, countAfter("below/second", "be\n"))
		})
	}
}
