package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/streamtest"
)

func run(t *testing.T, orders, rates string) ([]string, error) {
	dir := t.TempDir()
	ordersPath, ratesPath := filepath.Join(dir, "orders"), filepath.Join(dir, "rates")
	require.NoError(t, errors.Join(os.WriteFile(ordersPath, []byte(orders), 0o600), os.WriteFile(ratesPath, []byte(rates), 0o600)))
	p := streamtest.New(time.Millisecond)
	got := streamtest.Record(enrich(p.Context(), ordersPath, ratesPath))
	err := p.Advance(math.MaxInt)
	return got.Records(), err
}

func TestEachOrderHasTheRateOfItsTime(t *testing.T) {
	const orders = "5,1,EUR,10\n10,2,EUR,10\n19,3,EUR,10\n20,4,EUR,10\n20,5,USD,10\n30,6,EUR,9223372036854775807\n"
	const rates = "10,EUR,2\n20,EUR,3\n20,EUR,4\n21,USD,7\n"
	for name, files := range map[string][2]string{
		"plain":            {orders, rates},
		"other separators": {strings.ReplaceAll(orders, ",", ";"), strings.NewReplacer(",", "\t", "\n", "\t\n").Replace(rates)},
		"as saved":         {"\ufeff" + strings.ReplaceAll(orders, "\n", "\r\n,,,\r\n"), strings.TrimSpace(strings.ToLower(strings.ReplaceAll(rates, ",", ", ")))},
	} {
		got, err := run(t, files[0], files[1])
		require.NoError(t, err, name)
		assert.ElementsMatch(t, []string{"1,", "2,20", "3,20", "4,40", "5,", "6,36893488147419103228"}, got, name)
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for orders, want := range map[string]string{
		"1|7|EUR|5":                   "should be MILLIS,ID,CURRENCY,AMOUNT",
		"time,id,currency,amount":     "no header",
		"1,7,EUR,5.50":                `parsing "5.50"`,
		"1700000000000000000,7,EUR,5": "times are in milliseconds",
	} {
		_, err := run(t, orders, "")
		assert.ErrorContains(t, err, want)
	}
}
