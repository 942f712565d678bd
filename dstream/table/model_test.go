package table_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
	"github.com/millrace/millrace/internal/testing/memdisk"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// item is the row of the left tables. Its Owner is a key of the right tables.
type item struct {
	Owner string
	Price int
	Tags  []string
}

type (
	items  = map[int]item
	owners = map[string]int
)

var ownerNames = []string{"ann", "bob", "a name too long to be packed"}

func drawBatches[K, V any](t *rapid.T, label string, batches int, key *rapid.Generator[K], value *rapid.Generator[V]) [][]dstream.Change[K, V] {
	ops := append(slices.Repeat([]dstream.ChangeOp{dstream.Upsert, dstream.Upsert, dstream.Upsert, dstream.Delete}, 10), dstream.Clear)
	change := rapid.Custom(func(t *rapid.T) dstream.Change[K, V] {
		return dstream.Change[K, V]{Key: key.Draw(t, "key"), Value: value.Draw(t, "value"), Op: rapid.SampledFrom(ops).Draw(t, "op")}
	})
	return rapid.SliceOfN(rapid.OneOf(rapid.SliceOfN(change, 0, 4), rapid.SliceOfN(change, 20, 40)), batches, batches).Draw(t, label)
}

func applyChanges[K comparable, V any](rows map[K]V, changes []dstream.Change[K, V]) {
	for _, c := range changes {
		switch c.Op {
		case dstream.Upsert:
			rows[c.Key] = c.Value
		case dstream.Delete:
			delete(rows, c.Key)
		case dstream.Clear:
			clear(rows)
		}
	}
}

// netChanges returns what a table must put out to get from one set of rows to another.
func netChanges[K comparable, V any](before, after map[K]V) (changes []dstream.Change[K, V]) {
	for key, row := range after {
		if old, had := before[key]; !had || !reflect.DeepEqual(old, row) {
			changes = append(changes, dstream.Change[K, V]{Key: key, Value: row})
		}
	}
	for key, row := range before {
		if _, has := after[key]; !has {
			changes = append(changes, dstream.Change[K, V]{Key: key, Value: row, Op: dstream.Delete})
		}
	}
	return changes
}

// A subject builds a table on the tables of items and owners. It returns the check of each batch.
type subject func(*table.Table[int, item], *table.Table[string, int]) func(r *rapid.T, at time.Duration, before, after inputs)

type inputs struct {
	left  items
	right owners
}

// holdTo returns the subject whose changes and view must be those of recomputing it from scratch.
func holdTo[K comparable, V any](build func(*table.Table[int, item], *table.Table[string, int]) *table.Table[K, V],
	recompute func(items, owners) map[K]V,
) subject {
	return func(left *table.Table[int, item], right *table.Table[string, int]) func(*rapid.T, time.Duration, inputs, inputs) {
		result := build(left, right)
		changes, view := streamtest.Record(result.Changes()), result.View()
		return func(r *rapid.T, at time.Duration, before, after inputs) {
			rows := recompute(after.left, after.right)
			require.ElementsMatch(r, netChanges(recompute(before.left, before.right), rows), changes.ByTime()[at], "%T at %v", result, at)
			require.Equal(r, rows, maps.Collect(view.All()), "%T at %v", result, at)
		}
	}
}

// drawMachine returns the options of one run: its workers, and perhaps a disk to which nearly all state goes.
func drawMachine(r *rapid.T) []dstream.Option {
	options := []dstream.Option{dstream.WithWorkers(rapid.IntRange(1, 3).Draw(r, "workers"))}
	if rapid.Bool().Draw(r, "disk") {
		options = append(options, memdisk.New(1).Option())
	}
	return options
}

// Any batch may crash, and be replayed by a job with other workers.
func TestTablesEqualRecomputationFromScratch(t *testing.T) {
	subjects := []subject{unchanged(), joinsOnTheKey(), joinOnAForeignKey(), aggregateOfALeftJoin(), totalChangedInPlace(), topThree()}
	seeded.CheckFew(t, 25, func(r *rapid.T) {
		const batches = 4
		lefts := drawBatches(r, "items", batches, rapid.IntRange(0, 24), rapid.Custom(func(t *rapid.T) item {
			tags := rapid.SampledFrom([][]string{nil, {"new"}}).Draw(t, "tags")
			return item{rapid.SampledFrom(ownerNames).Draw(t, "owner"), rapid.IntRange(0, 9).Draw(t, "price"), tags}
		}))
		rights := drawBatches(r, "owners", batches, rapid.SampledFrom(ownerNames), rapid.IntRange(0, 2))
		var checks []func(*rapid.T, time.Duration, inputs, inputs)
		var p *streamtest.Pipeline
		base := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
		deploy := func() {
			p, checks = base.Redeploy(drawMachine(r)...), nil
			left := table.From(streamtest.Batches(p, lefts...).Named("item changes")).Named("items")
			right := table.From(streamtest.Batches(p, rights...).Named("owner changes")).Named("owners")
			for _, build := range subjects {
				checks = append(checks, build(left, right))
			}
		}
		deploy()
		defer func() { require.NoError(r, p.Crash()) }()
		before, crash := inputs{items{}, owners{}}, rapid.IntRange(0, batches).Draw(r, "crash")
		for batch := range batches {
			if batch == crash {
				require.NoError(r, p.CrashInBatch())
				deploy()
				require.NoError(r, p.Start())
			} else {
				require.NoError(r, p.Advance(1))
			}
			after := inputs{maps.Clone(before.left), maps.Clone(before.right)}
			applyChanges(after.left, lefts[batch])
			applyChanges(after.right, rights[batch])
			for _, check := range checks {
				check(r, time.Duration(batch+1)*time.Second, before, after)
			}
			before = after
		}
	})
}

func ownerOf(_ int, i item) string { return i.Owner }

func unchanged() subject {
	return holdTo(func(left *table.Table[int, item], _ *table.Table[string, int]) *table.Table[int, item] { return left },
		func(left items, _ owners) items { return maps.Clone(left) })
}

func joinsOnTheKey() subject {
	type row = dstream.Joined[dstream.Joined[string, int], dstream.Optional[int]]
	return holdTo(func(left *table.Table[int, item], _ *table.Table[string, int]) *table.Table[int, row] {
		prices := table.Map(left, func(_ int, i item) int { return i.Price / 2 })
		inner := table.Join(table.Map(left, ownerOf), prices.Filter(func(_, half int) bool { return half > 0 }))
		return table.LeftJoin(inner, prices.Filter(func(key, half int) bool { return (key+half)%2 == 0 }))
	}, func(left items, _ owners) map[int]row {
		rows := map[int]row{}
		for key, i := range left {
			joined := row{Left: dstream.Joined[string, int]{Left: i.Owner, Right: i.Price / 2}}
			if (key+i.Price/2)%2 == 0 {
				joined.Right = dstream.Optional[int]{Value: i.Price / 2, Valid: true}
			}
			if i.Price/2 > 0 {
				rows[key] = joined
			}
		}
		return rows
	})
}

func joinOnAForeignKey() subject {
	type row = dstream.Joined[item, int]
	return holdTo(func(left *table.Table[int, item], right *table.Table[string, int]) *table.Table[int, row] {
		return table.JoinForeignKey(left, right, ownerOf)
	}, func(left items, right owners) map[int]row {
		rows := map[int]row{}
		for key, i := range left {
			if tier, ok := right[i.Owner]; ok {
				rows[key] = row{Left: i, Right: tier}
			}
		}
		return rows
	})
}

func aggregateOfALeftJoin() subject {
	type row = dstream.Joined[item, dstream.Optional[int]]
	type tier = dstream.Optional[int]
	return holdTo(func(left *table.Table[int, item], right *table.Table[string, int]) *table.Table[tier, int] {
		return table.Aggregate(table.LeftJoinForeignKey(left, right, ownerOf), func(_ int, r row) tier { return r.Right },
			func(sum int, r row) int { return sum + r.Left.Price }, func(sum int, r row) int { return sum - r.Left.Price })
	}, func(left items, right owners) map[tier]int {
		sums := map[tier]int{}
		for _, i := range left {
			value, ok := right[i.Owner]
			sums[tier{Value: value, Valid: ok}] += i.Price
		}
		return sums
	})
}

func totalChangedInPlace() subject {
	type row = dstream.Joined[map[int]int, int]
	count := func(by int) func(map[int]int, item) map[int]int {
		return func(prices map[int]int, i item) map[int]int {
			if prices == nil {
				prices = map[int]int{}
			}
			prices[i.Price] += by
			maps.DeleteFunc(prices, func(_, n int) bool { return n == 0 })
			return prices
		}
	}
	return holdTo(func(left *table.Table[int, item], right *table.Table[string, int]) *table.Table[string, row] {
		return table.Join(table.Aggregate(left, ownerOf, count(1), count(-1)).Named("prices"), right)
	}, func(left items, right owners) map[string]row {
		rows := map[string]row{}
		for _, i := range left {
			if tier, ok := right[i.Owner]; ok {
				rows[i.Owner] = row{Left: count(1)(rows[i.Owner].Left, i), Right: tier}
			}
		}
		return rows
	})
}

func topThree() subject {
	type ranked = dstream.Pair[int, int]
	score := func(key int, i item) int { return 100*i.Price + key } // no two are equal
	return holdTo(func(left *table.Table[int, item], _ *table.Table[string, int]) *table.Table[bool, []ranked] {
		return table.TopN(table.Map(left, score), func(_, score int) bool { return score >= 800 }, 3, cmp.Compare)
	}, func(left items, _ owners) map[bool][]ranked {
		groups := map[bool][]ranked{}
		for key, i := range left {
			groups[i.Price >= 8] = append(groups[i.Price >= 8], dstream.KV(key, score(key, i)))
		}
		for group, all := range groups {
			slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(a.Value, b.Value) })
			groups[group] = all[:min(3, len(all))]
		}
		return groups
	})
}

func TestLatestFoldAndStreamJoinsEqualRecomputation(t *testing.T) {
	type (
		record = dstream.Pair[int, int]
		folded = dstream.Joined[int, []int]
		last   = dstream.Joined[int, dstream.Optional[record]]
		shared = dstream.Joined[int, []record]
	)
	seeded.CheckFew(t, 25, func(r *rapid.T) {
		key := rapid.IntRange(0, 9)
		one := rapid.Custom(func(t *rapid.T) record { return dstream.KV(key.Draw(t, "key"), rapid.Int().Draw(t, "value")) })
		updates := rapid.SliceOfN(rapid.SliceOf(one), 4, 4).Draw(r, "updates")
		probes := rapid.SliceOfN(rapid.SliceOf(key), 4, 4).Draw(r, "probes")
		p := streamtest.New(time.Second, dstream.WithWorkers(rapid.IntRange(1, 4).Draw(r, "workers")))
		in, keys := streamtest.Batches(p, updates...), streamtest.Batches(p, probes...)
		keyOf, same := func(r record) int { return r.Key }, func(key int) int { return key }
		history := table.Fold(in, keyOf, func(all []int, r record) []int { return append(all, r.Value) })
		gotFolded := streamtest.Record(table.JoinStream(keys, history, same))
		gotLast := streamtest.Record(table.LeftJoinStream(keys, table.Latest(in, keyOf), same))
		gotShared := streamtest.Record(table.Attach(keys, table.Broadcast(in, func(all []record, r record) []record { return append(all, r) })))
		require.NoError(r, p.Run(4))

		var (
			wantFolded []folded
			wantLast   []last
			wantShared []shared
			all        []record
		)
		values := map[int][]int{}
		for batch := range 4 {
			for _, u := range updates[batch] {
				values[u.Key], all = append(values[u.Key], u.Value), append(all, u)
			}
			for _, key := range probes[batch] {
				var latest dstream.Optional[record]
				if own := values[key]; own != nil {
					wantFolded = append(wantFolded, folded{Left: key, Right: own})
					latest = dstream.Optional[record]{Value: dstream.KV(key, own[len(own)-1]), Valid: true}
				}
				wantLast, wantShared = append(wantLast, last{Left: key, Right: latest}), append(wantShared, shared{Left: key, Right: all})
			}
		}
		require.Equal(r, wantFolded, gotFolded.Records())
		require.Equal(r, wantLast, gotLast.Records())
		require.Equal(r, wantShared, gotShared.Records())
	})
}

// The rows below the first n wait in a heap, whose order shows only as the first rows are deleted one after another.
func TestTopNPromotesEveryRowInItsTurn(t *testing.T) {
	type change = dstream.Change[int, int]
	random, rows := rand.New(rand.NewPCG(1, 2)), map[int]int{}
	var batches [][]change
	var want [][]int
	for len(batches) == 0 || len(rows) > 0 {
		var batch []change
		for range max(300-100*len(batches), 0) {
			batch = append(batch, change{Key: random.IntN(300), Value: random.Int(), Op: dstream.ChangeOp(random.IntN(4) / 3)})
		}
		applyChanges(rows, batch)
		byValue := slices.SortedFunc(maps.Keys(rows), func(a, b int) int { return cmp.Compare(rows[a], rows[b]) })
		for _, key := range byValue[:min(5, len(byValue))] {
			batch = append(batch, change{Key: key, Op: dstream.Delete})
			delete(rows, key)
		}
		batches, want = append(batches, batch), append(want, byValue[min(5, len(byValue)):min(10, len(byValue))])
	}
	p := streamtest.New(time.Second, dstream.WithWorkers(2))
	view := table.TopN(table.From(streamtest.Batches(p, batches...)), func(int, int) int { return 0 }, 5, cmp.Compare).View()
	defer func() { require.NoError(t, p.Crash()) }()
	for _, keys := range want {
		require.NoError(t, p.Advance(1))
		first, _ := view.Get(0)
		got := []int{}
		for _, pair := range first {
			got = append(got, pair.Key)
		}
		require.Equal(t, keys, got)
	}
}
