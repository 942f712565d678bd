package lake

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Partition sorts rows into folders named key=value, as Hive does.
type Partition[T any] struct {
	keys    []string
	text    func(T) string
	time    func(T) time.Time
	seconds int64 // that a folder of time covers
}

// By makes a folder key=value for each value. A key has letters, digits and underscores, and starts with a
// letter. In a value, what a path or Hive reserves is written as %XX, and the empty one is Hive's
// __HIVE_DEFAULT_PARTITION__. A folder's name of over 255 bytes ends the job.
func By[T any](key string, value func(T) string) Partition[T] {
	return Partition[T]{keys: []string{key}, text: value}
}

// ByDay makes folders such as date=2026-01-05, by UTC.
func ByDay[T any](at func(T) time.Time) Partition[T] {
	return Partition[T]{keys: []string{"date"}, time: at, seconds: 24 * 60 * 60}
}

// ByHour makes folders such as date=2026-01-05/hour=10, by UTC.
func ByHour[T any](at func(T) time.Time) Partition[T] {
	return Partition[T]{keys: []string{"date", "hour"}, time: at, seconds: 60 * 60}
}

var plainKey = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func checkKeys(keys []string) error {
	for i, key := range keys {
		if !plainKey.MatchString(key) {
			return fmt.Errorf("the partition key %q must start with a letter, and have only letters, digits and underscores", key)
		}
		if slices.Contains(keys[:i], key) {
			return fmt.Errorf("the partition key %q is used twice; ByHour includes the date", key)
		}
	}
	return nil
}

// escape spells a value as part of one name. Other letters than ASCII stay, as Hive would garble their escapes.
func escape(value string) string {
	if value == "" {
		return "__HIVE_DEFAULT_PARTITION__"
	}
	var spelled strings.Builder
	for value != "" {
		r, size := utf8.DecodeRuneInString(value)
		if r <= ' ' || r == utf8.RuneError && size == 1 || strings.ContainsRune("\"#%'*/:<=>?[\\]^{|}\x7f", r) {
			fmt.Fprintf(&spelled, "%%%02X", value[0])
		} else {
			spelled.WriteString(value[:size])
		}
		value = value[size:]
	}
	return spelled.String()
}

// never is the end of a partition that has none.
const never = math.MaxInt64

// group is the rows of one partition, as runs of a slice.
type group struct {
	folder string // empty, or ends in a slash
	end    int64  // in Unix seconds
	runs   []run
}

type run struct{ from, to int }

// level is a row's value for one [Partition].
type level struct {
	keys           []string
	text           string
	start, seconds int64
}

// grouper sorts rows by their partitions. It spells a folder only once.
type grouper struct {
	levels []level // of the current row
	key    []byte
	known  map[string]*group
	all    []*group
}

// split returns the groups of rows in the order of their folders.
func split[T any](partitions []Partition[T], rows []T) ([]*group, error) {
	g := grouper{known: map[string]*group{}}
	for _, p := range partitions {
		g.levels = append(g.levels, level{keys: p.keys, seconds: p.seconds, start: never})
	}
	var current *run
	for i := range rows {
		same := i > 0
		for j := range partitions {
			p, l := &partitions[j], &g.levels[j]
			if p.text != nil {
				text := p.text(rows[i])
				same, l.text = same && text == l.text, text
			} else if at := p.time(rows[i]).Unix(); at < l.start || at-l.start >= l.seconds {
				same, l.start = false, at-(at%l.seconds+l.seconds)%l.seconds
			}
		}
		if same {
			current.to++
			continue
		}
		found, err := g.find()
		if err != nil {
			return nil, err
		}
		found.runs = append(found.runs, run{i, i + 1})
		current = &found.runs[len(found.runs)-1]
	}
	slices.SortFunc(g.all, compareGroups)
	return g.all, nil
}

func compareGroups(a, b *group) int { return strings.Compare(a.folder, b.folder) }

// find returns the group of the current row.
func (g *grouper) find() (*group, error) {
	g.key = g.key[:0]
	for _, l := range g.levels {
		g.key = append(binary.AppendVarint(binary.AppendVarint(g.key, l.start), int64(len(l.text))), l.text...)
	}
	found := g.known[string(g.key)]
	if found != nil {
		return found, nil
	}
	found = &group{end: never}
	for _, l := range g.levels {
		values := []string{escape(l.text)}
		if l.seconds > 0 {
			start := time.Unix(l.start, 0).UTC()
			values, found.end = []string{start.Format(time.DateOnly), start.Format("15")}, min(found.end, l.start+l.seconds)
		}
		for i, key := range l.keys {
			name := key + "=" + values[i]
			if len(name) > 255 {
				return nil, fmt.Errorf("the folder %.60s... would have a name of %d bytes, and file systems take 255; shorten the partition's value", name, len(name))
			}
			found.folder += name + "/"
		}
	}
	g.known[string(g.key)], g.all = found, append(g.all, found)
	return found, nil
}
