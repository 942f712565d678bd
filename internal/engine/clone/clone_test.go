package clone

import (
	"container/list"
	"errors"
	"io"
	"math"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type record struct {
	name   string
	data   []byte
	pair   [2]string
	words  []string
	nested []struct{ s *string }
	index  map[string][]string
	boxed  any
}

// recordOver makes a record whose text is all views of block, so that overwriting the block
// shows whatever was not copied.
func recordOver(block []byte) record {
	s := raw.String(block)
	return record{s, block, [2]string{s, s}, []string{s}, []struct{ s *string }{{&s}, {}},
		map[string][]string{s: {s}}, []any{s, new(s), map[any]int{s: 1}}}
}

func TestValueAndDetachLetGoOfTheBlock(t *testing.T) {
	block := []byte("text")
	copied, detached := valueFor[record]()(recordOver(block)), recordOver(block)
	words, index := &detached.words[0], detached.index
	detachFor[record]()(&detached)
	clear(block)
	runtime.GC()
	require.Equal(t, recordOver([]byte("text")), copied)
	require.Equal(t, copied, detached)
	require.Same(t, words, &detached.words[0])
	require.Equal(t, reflect.ValueOf(index).Pointer(), reflect.ValueOf(detached.index).Pointer())
}

func TestDetachReplacesKeysOfLargeMaps(t *testing.T) {
	block := []byte(strings.Repeat("k", 500))
	m := map[string]int{}
	for n := range block {
		m[raw.String(block[:n])] = n
	}
	detachFor[map[string]int]()(&m)
	clear(block)
	require.Len(t, m, len(block))
	for key, n := range m {
		require.Equal(t, strings.Repeat("k", n), key)
	}

	withNaN := map[float64]string{math.NaN(): "a"}
	detachFor[map[float64]string]()(&withNaN)
	require.Len(t, withNaN, 1)
}

func TestKeyIsEqualButPinsNothing(t *testing.T) {
	type key struct {
		names [1]string
		boxed any
		ptr   *string
	}
	block, ptr := []byte("text"), new("shared")
	got := keyFor[key]()(key{[1]string{raw.String(block)}, raw.String(block), ptr})
	plain := keyFor[string]()(raw.String(block))
	clear(block)
	require.Equal(t, 1, map[key]int{{[1]string{"text"}, "text", ptr}: 1}[got])
	require.Equal(t, "text", plain)
}

func TestMutableSharesOnlyStrings(t *testing.T) {
	original := recordOver([]byte("text"))
	got := mutableFor[record]()(original)
	require.Same(t, &raw.Bytes(original.name)[0], &raw.Bytes(got.name)[0])
	got.data[0], got.words[0], *got.nested[0].s, got.index["text"][0] = 'x', "x", "x", "x"
	require.Equal(t, recordOver([]byte("text")), original)
}

func TestNilWhenThereIsNothingToDo(t *testing.T) {
	type stamped struct {
		When  time.Time
		Names [2]string
		Addr  netip.Addr
	}
	require.Nil(t, keyFor[struct{ p *string }]())
	require.Nil(t, valueFor[[4]struct{ a, b int }]())
	require.Nil(t, mutableFor[stamped]())
	require.Nil(t, detachFor[map[int][]*float64]())
	require.Nil(t, detachFor[time.Time]())
	require.NotNil(t, valueFor[stamped]())
}

func TestCopiesEqualTheirOriginals(t *testing.T) {
	type value struct {
		Flags  []bool
		Odd    [][3]int16
		None   []struct{}
		Lists  map[[1]string][]*int
		Nested []struct {
			Text  **string
			Bytes []byte
		}
	}
	seeded.Check(t, func(t *rapid.T) {
		v := rapid.Make[value]().Draw(t, "value")
		want := valueFor[value]()(v)
		require.Equal(t, v, want)
		require.Equal(t, want, mutableFor[value]()(v))
		detachFor[value]()(&v)
		require.Equal(t, want, v)
	})
}

func TestIdentitiesAreShared(t *testing.T) {
	type handle struct {
		_    struct{ _ sync.Mutex }
		name string
	}
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	all := []any{
		io.EOF, errors.Join(io.EOF), &handle{name: "db"}, make(chan int), time.Now(), time.Local, timer, os.Stdin,
		netip.MustParseAddr("fe80::1%eth0"), reflect.TypeFor[int](), struct{ err error }{io.EOF},
	}
	got := valueFor[[]any]()(all)
	detachFor[[]any]()(&got)
	for i := range all {
		if got[i] != all[i] {
			t.Errorf("a %T was copied", all[i])
		}
	}
	key := new(1)
	require.Equal(t, 2, valueFor[map[*int]int]()(map[*int]int{key: 2})[key])
}

func TestCyclesAreKept(t *testing.T) {
	type node struct {
		name  string
		next  *node
		peers map[string]any
		ring  []any
		keyed map[*node]int
	}
	n := &node{name: "n", peers: map[string]any{}, ring: make([]any, 1)}
	n.next, n.peers["self"], n.ring[0], n.keyed = n, n.peers, n.ring, map[*node]int{n: 1}
	got := valueFor[*node]()(n)
	require.NotSame(t, n, got)
	require.Same(t, got, got.next)
	got.peers["new"] = 1
	require.Len(t, got.peers["self"], 2)
	require.Len(t, n.peers, 1)

	detachFor[*node]()(&n)
	require.Same(t, n, n.next)
	require.Less(t, sizeFor[*node]()([]*node{n}), int64(1000))
}

func TestPointersIntoAStructFollowIt(t *testing.T) {
	type lru struct {
		index map[string]*list.Element // reached first, so the list's root is met before the list
		order *list.List
	}
	original := lru{map[string]*list.Element{}, list.New()}
	for _, key := range []string{"a", "b", "c"} {
		original.index[key] = original.order.PushBack(key)
	}
	got := valueFor[lru]()(original)
	got.order.MoveToBack(got.index["a"])
	keys := func(l *list.List) (keys []any) {
		for e := l.Front(); e != nil && len(keys) < 9; e = e.Next() {
			keys = append(keys, e.Value)
		}
		return keys
	}
	require.Equal(t, []any{"b", "c", "a"}, keys(got.order))
	require.Equal(t, []any{"a", "b", "c"}, keys(original.order))
}

func TestSize(t *testing.T) {
	type row struct {
		name   string
		counts []int32
		next   *[2]string
		lock   *sync.Mutex
	}
	own := func(v any) int64 { return int64(reflect.TypeOf(v).Size()) }
	require.Zero(t, sizeFor[row]()(nil))
	require.EqualValues(t, 80, sizeFor[int64]()(make([]int64, 10)))
	rows := []row{{"abc", make([]int32, 5), &[2]string{"de"}, &sync.Mutex{}}, {}}
	require.Equal(t, 2*own(row{})+3+20+own([2]string{})+2, sizeFor[row]()(rows))
	long := strings.Repeat("x", 10_000)
	require.InDelta(t, 20_000, sizeFor[any]()([]any{map[string]string{long: long}, nil}), 300)
}

func TestOnlyTheCopiesAreAllocated(t *testing.T) {
	v, value := visitor{"name", 1, []string{"a"}, []int{1}}, Value(raw.TypeFor[visitor]())
	require.InDelta(t, 4, testing.AllocsPerRun(10, func() { value(raw.RefOf(&v)) }), 0)
}
