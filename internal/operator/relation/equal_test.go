package relation

import (
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
)

type tree struct {
	Weight   float64
	Seen     *time.Time
	Labels   map[string][2]string
	Children []tree
	Next     *tree
}

func TestARowEqualsWhatACheckpointRestoresOfItAndNothingElse(t *testing.T) {
	now := time.Now()
	row := func() *tree {
		return &tree{Weight: math.NaN(), Children: []tree{{Seen: new(now), Labels: map[string][2]string{"a": {"b", "c"}}}}}
	}
	same := func(a, b *tree) bool { return equalityOf(reflect.TypeFor[tree]())(raw.RefOf(a), raw.RefOf(b)) }
	coder, err := codec.For[tree]()
	require.NoError(t, err)
	stored, err := coder.Append(nil, row())
	require.NoError(t, err)
	var restored tree
	require.NoError(t, coder.Decode(stored, &restored))
	assert.True(t, same(row(), &restored))

	for name, change := range map[string]func(*tree){
		"a float":     func(r *tree) { r.Weight = 0 },
		"a time":      func(r *tree) { r.Children[0].Seen = new(now.Add(1)) },
		"a zone":      func(r *tree) { r.Children[0].Seen = new(now.In(time.FixedZone("", 61))) },
		"a map value": func(r *tree) { r.Children[0].Labels["a"] = [2]string{"b", "d"} },
		"a map key":   func(r *tree) { r.Children[0].Labels = map[string][2]string{"b": {"b", "c"}} },
		"nil":         func(r *tree) { r.Children[0].Children = []tree{} },
		"a pointer":   func(r *tree) { r.Next = r },
	} {
		changed := row()
		change(changed)
		assert.False(t, same(row(), changed), name)
	}
}
