package table_test

import (
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
)

type storedSale struct {
	ID, Cents int
	Shop      string
}

type storedShop struct{ Name, City string }

// storedTables is the program that wrote testdata/v2 in its first batch. It returns what its second puts out.
func storedTables(p *streamtest.Pipeline) map[string]*streamtest.Recording[string] {
	type located = dstream.Joined[storedSale, storedShop]
	sales := streamtest.Batches(p, []storedSale{{1, 10, "a"}, {2, 20, "a"}, {3, 40, "b"}}, []storedSale{{2, 5, "a"}}).Named("sales")
	shops := streamtest.Batches(p, []storedShop{{"a", "Oslo"}, {"b", "Rome"}}, []storedShop{{"b", "Oslo"}}).Named("shops")
	byID := table.Latest(sales, func(s storedSale) int { return s.ID }).Named("by id")
	byName := table.Latest(shops, func(s storedShop) string { return s.Name }).Named("by name")
	joined := table.JoinForeignKey(byID, byName, func(_ int, s storedSale) string { return s.Shop })
	revenue := table.Aggregate(joined, func(_ int, row located) string { return row.Right.City },
		func(total int, row located) int { return total + row.Left.Cents },
		func(total int, row located) int { return total - row.Left.Cents })
	best := table.TopN(byID, func(_ int, s storedSale) string { return s.Shop }, 1, func(a, b storedSale) int { return cmp.Compare(b.Cents, a.Cents) })
	seen := table.Broadcast(shops, func(n int, _ storedShop) int { return n + 1 })
	return map[string]*streamtest.Recording[string]{
		"revenue": asText(revenue.Changes()),
		"best":    asText(best.Changes()),
		"seen":    asText(table.Attach(sales, seen)),
		"shop":    asText(table.JoinStream(sales, byName, func(s storedSale) string { return s.Shop })),
	}
}

func asText[T any](s *dstream.DStream[T]) *streamtest.Recording[string] {
	return streamtest.Record(dstream.Map(s, func(record T) string { return fmt.Sprint(record) }))
}

func TestStoredTablesStillOpen(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
	p := streamtest.New(time.Second, dstream.WithCheckpoint(dir))
	out := storedTables(p)
	require.NoError(t, p.Jump(time.Second))
	require.NoError(t, p.Run(1))
	for name, want := range map[string][]string{
		"revenue": {"Oslo=55", "-Rome"},
		"best":    {"a=[(1,{1 10 a})]"},
		"seen":    {"({2 5 a},3)"},
		"shop":    {"({2 5 a},{a Oslo})"},
	} {
		assert.ElementsMatch(t, want, out[name].Records(), name)
	}
}
