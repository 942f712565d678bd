// Package program draws the simulator's programs: random graphs over the operators of packages
// dstream, rdd and eventtime.
//
// Begin with [Build]. To add an operator, add an entry to the table of its package.
package program

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

// Interval is the batch interval of every program.
const Interval = time.Second

// Program is what a seed has drawn, as built on one job.
type Program struct {
	// Text has a line for each operator.
	Text string
	// Portable says that the rows must not depend on the layout of a batch. Otherwise the program
	// may sum floats, look at partitions, or fold shuffled rows in the order that they come in.
	Portable bool
	// Endless says that one of the inputs never ends.
	Endless bool
	// Mirrored names the sink whose rows also go to a lake's files, if any.
	Mirrored string
	// Operators names the entries of the tables that were used.
	Operators []string

	pusher *dstream.Pusher[Row]
	views  map[string]view
}

// view is a view of keyed state or of a table.
type view interface {
	Get(key string) (Value, bool)
}

// State returns the keyed state that the program has views of, by operator and key.
func (p *Program) State() map[string]Value {
	all := map[string]Value{}
	for name, view := range p.views {
		for _, key := range Keys {
			if state, ok := view.Get(key); ok {
				all[name+"/"+key] = state
			}
		}
	}
	return all
}

// operator is an entry of a table.
type operator struct {
	name   string
	traits traits
	// add puts the operator behind s. It draws its settings from b.
	add func(b *builder, s *rows) *rows
}

type rows = dstream.DStream[Row]

// traits are what the builder has to know about an operator.
type traits uint8

const (
	shuffles    traits = 1 << iota // its rows are no longer in the order of a source
	timeless                       // it makes rows with no event time
	multiplies                     // it can square the number of rows, so a program gets only one
	partitioned                    // its rows depend on the layout
	stateful                       // it is drawn more often
)

// operators has those that multiply first, so that no seed is dealt two of them.
var operators = slices.SortedStableFunc(slices.Values(slices.Concat(streamOperators, rddOperators, eventOperators, collectionOperators, latenessOperators, tableOperators)),
	func(a, b operator) int { return int(b.traits&multiplies) - int(a.traits&multiplies) })

// Names returns the names of all operators and outputs that a program may have.
func Names() (names []string) {
	for _, op := range operators {
		names = append(names, op.name)
	}
	for _, out := range outputs {
		names = append(names, out.name)
	}
	return append(names, lakeName)
}

// stream is a vertex of the graph.
type stream struct {
	name   string
	rows   *rows
	events *eventtime.Stream[Row] // the same rows, if they have a watermark
	traits traits                 // of all operators that lead to it
	read   bool
}

type builder struct {
	Program
	rand    *rand.Rand
	job     *dstream.Context
	outside Outside
	streams []*stream
	text    strings.Builder

	// These are of the operator that is being added.
	in, out  *stream
	settings []string
	named    int
}

// Build adds to job the program of a seed, which is always the same.
func Build(seed uint64, job *dstream.Context, outside Outside) *Program {
	b := &builder{rand: rand.New(rand.NewPCG(seed, 1)), job: job, outside: outside}
	b.views = map[string]view{}
	drawn := b.drawOperators(seed)
	b.addInputs()
	for _, op := range drawn {
		b.addOperator(op)
	}
	b.addOutputs()
	b.addLake(b.streams[len(b.streams)-1], "sink1")
	b.Text = b.text.String()
	return &b.Program
}

// dealt is how many operators each seed gets in turn, and not by chance.
const dealt = 3

// Cycle returns how many consecutive seeds use every operator.
func Cycle() int { return (len(operators) + dealt - 1) / dealt }

// drawOperators returns the program's operators, and decides whether it is portable.
func (b *builder) drawOperators(seed uint64) (drawn []operator) {
	var have traits
	for i := int(seed % uint64(Cycle())); i < len(operators); i += Cycle() {
		drawn, have = append(drawn, operators[i]), have|operators[i].traits
	}
	b.Portable = have&partitioned == 0 && b.rand.IntN(5) < 3
	for want := len(drawn) + 1 + b.rand.IntN(3); len(drawn) < want; {
		op := operators[b.rand.IntN(len(operators))]
		barred := op.traits&have&multiplies != 0 || b.Portable && op.traits&partitioned != 0
		if !barred && (op.traits&stateful != 0 || b.rand.IntN(10) == 0) {
			drawn, have = append(drawn, op), have|op.traits
		}
	}
	b.rand.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })
	return drawn
}

func (b *builder) addOperator(op operator) {
	in := b.streams[len(b.streams)-1]
	if b.rand.IntN(4) == 0 {
		in = b.streams[b.rand.IntN(len(b.streams))]
	}
	out := &stream{name: fmt.Sprint("s", len(b.streams)), traits: in.traits}
	b.begin(in, out)
	out.rows = op.add(b, in.rows)
	out.traits |= op.traits
	b.streams = append(b.streams, out)
	b.end(op.name)
}

func (b *builder) begin(in, out *stream) {
	in.read = true
	b.in, b.out, b.settings, b.named = in, out, []string{in.name}, 0
}

func (b *builder) end(operator string) {
	b.Operators = append(b.Operators, operator)
	fmt.Fprintf(&b.text, "%s = %s(%s)\n", b.out.name, operator, strings.Join(b.settings, ", "))
}

// note adds a setting to the operator's line of the text.
func (b *builder) note(format string, args ...any) {
	b.settings = append(b.settings, fmt.Sprintf(format, args...))
}

// name returns a new name for a part of the operator that stores something.
func (b *builder) name() string {
	b.named++
	return fmt.Sprint(b.out.name, ".", b.named)
}

// maybe draws whether the operator has a setting.
func (b *builder) maybe(setting string) bool {
	has := b.rand.IntN(2) == 0
	if has {
		b.note("%s", setting)
	}
	return has
}

// number draws a setting from 1 to most.
func (b *builder) number(setting string, most int) int {
	n := 1 + b.rand.IntN(most)
	b.note("%s %d", setting, n)
	return n
}

// duration draws a setting from 1 to most units.
func (b *builder) duration(setting string, most int, unit time.Duration) time.Duration {
	d := time.Duration(1+b.rand.IntN(most)) * unit
	b.note("%s %v", setting, d)
	return d
}

// window draws the length and the slide of a window over batch time.
func (b *builder) window() (length, slide time.Duration) {
	unit, most := b.in.rows.Slide(), 2
	if unit > Interval {
		most = 1
	}
	return b.duration("length", 4, unit), b.duration("slide", most, unit)
}

// other draws a second input with the slide of the first. It may be the first.
func (b *builder) other() *stream {
	fitting := slices.DeleteFunc(slices.Clone(b.streams), func(s *stream) bool { return s.rows.Slide() != b.in.rows.Slide() })
	s := fitting[b.rand.IntN(len(fitting))]
	s.read = true
	b.out.traits |= s.traits
	b.note("%s", s.name)
	return s
}

// ordered reports whether the operator may depend on the order of its input, though it keeps no state.
func (b *builder) ordered() bool { return !b.Portable || b.out.traits&shuffles == 0 }

// merge returns an associative function, which depends on the order wherever that is fixed.
func (b *builder) merge() func(a, b Value) Value {
	if b.ordered() {
		b.note("in order")
		return chain
	}
	return sum
}

// rekey draws a function that moves rows to other keys, so that those of several keys meet.
func (b *builder) rekey() func(Row) string {
	if b.rand.IntN(3) == 0 {
		return key
	}
	n := uint64(b.number("keys", 3))
	return func(r Row) string { return Keys[r.Value.N%n] }
}

func (b *builder) rekeyed(s *rows) *rows {
	to := b.rekey()
	return dstream.Map(s, func(r Row) Row { return dstream.KV(to(r), r.Value) })
}
