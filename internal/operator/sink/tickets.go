package sink

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

const ticketsTable = "tickets"

// entryType is the type of a ticket with its [label], as it is sent and stored.
type entryType struct {
	*raw.Type
	ticket raw.Field
}

// label begins an entry.
type label struct {
	Worker int
	Time   graph.Time // of the batch that made the ticket
	Ready  bool
}

func entryOf(ticket *raw.Type) entryType {
	typ := raw.StructOf(raw.Field{Name: "Label", Type: raw.TypeFor[label]()}, raw.Field{Name: "Ticket", Type: ticket})
	return entryType{typ, typ.Field("Ticket")}
}

// list returns the entries of one worker's tickets, the ready ones first.
func (e entryType) list(worker int, at graph.Time, ready, open raw.Slice) raw.Slice {
	entries, tickets := e.Make(ready.Len+open.Len), e.ticket.Append(e.ticket.Clone(ready), open)
	for i := range entries.Len {
		*raw.At[label](e.At(entries, i)) = label{worker, at, i < ready.Len}
		e.ticket.Move(e.ticket.In(e.At(entries, i)), e.ticket.At(tickets, i))
	}
	return entries
}

// ticketsSpec declares the table of entries, whose keys number them in the order they were made.
func ticketsSpec(entry entryType) state.Spec {
	return state.Spec{Name: ticketsTable, Shape: state.NotesShape, Key: table.KeyFor[int64](), Value: entry.Type}
}

// book has the tickets of a two-phase sink that are not known to be committed. Every node keeps the open
// ones of all workers, since a worker's home changes with the layout. Only the leader keeps the ready ones.
type book struct {
	table  *state.Shared
	entry  entryType
	detach clone.Func
	leads  bool

	next  int64
	open  [][]numbered // by worker, the oldest first
	ready []commit     // the oldest first
}

// numbered is an entry with its key in the table.
type numbered struct {
	number int64
	entry  raw.Ref
}

// commit is the ready tickets of one batch.
type commit struct {
	time    graph.Time
	numbers []int64
	tickets raw.Slice
}

func openBook(c *graph.Context, entry entryType) *book {
	b := &book{table: c.Tables[ticketsTable].(*state.Shared), entry: entry, detach: clone.Value(entry.Type), leads: c.Env.Self() == 0}
	b.open = make([][]numbered, c.Env.Parts())
	for _, n := range b.stored() {
		b.file(n)
		b.next = n.number + 1
	}
	return b
}

// stored returns copies of the table's entries, the oldest first.
func (b *book) stored() (all []numbered) {
	for i := range b.table.All() {
		n := numbered{*raw.At[int64](b.table.Key(i)), b.entry.New()}
		b.entry.Move(n.entry, b.table.Value(i))
		all = append(all, n)
	}
	slices.SortFunc(all, byNumber)
	return all
}

func byNumber(a, b numbered) int { return cmp.Compare(a.number, b.number) }

// file adds an entry to those that are open or ready.
func (b *book) file(n numbered) {
	l, ticket := raw.At[label](n.entry), b.entry.ticket
	switch {
	case !l.Ready:
		worker := l.Worker % len(b.open)
		b.open[worker] = append(b.open[worker], n)
	case b.leads:
		if len(b.ready) == 0 || b.ready[len(b.ready)-1].time != l.Time {
			b.ready = append(b.ready, commit{time: l.Time})
		}
		c := &b.ready[len(b.ready)-1]
		c.numbers = append(c.numbers, n.number)
		ticket.Move(ticket.Push(&c.tickets), ticket.In(n.entry))
	}
}

// dealTo deals the open tickets anew if the number of workers has changed.
func (b *book) dealTo(workers int) {
	if workers == len(b.open) {
		return
	}
	all := slices.Concat(b.open...)
	slices.SortFunc(all, byNumber)
	b.open = make([][]numbered, workers)
	for _, n := range all {
		b.file(n)
	}
}

// enter takes in what the workers have listed in a batch. A ready ticket ends its worker's earlier open ones.
func (b *book) enter(entries raw.Slice) {
	for i := range entries.Len {
		n := numbered{b.next, b.entry.At(entries, i)}
		b.next++
		b.detach.One(n.entry)
		if l := raw.At[label](n.entry); l.Ready {
			for _, ended := range b.open[l.Worker] {
				b.delete(ended.number)
			}
			b.open[l.Worker] = nil
		}
		b.file(n)
		if b.leads {
			at, _ := b.table.Insert(raw.RefOf(&n.number))
			b.entry.Move(b.table.Edit(at), n.entry)
		}
	}
}

func (b *book) delete(number int64) {
	if b.leads {
		b.table.Delete(b.table.Find(raw.RefOf(&number)))
	}
}

// takeReady returns the commits that it has not returned before. They stay in the table.
func (b *book) takeReady() (ready []commit) {
	ready, b.ready = b.ready, nil
	return ready
}

// forget takes what has been committed out of the table.
func (b *book) forget(done []commit) {
	for _, c := range done {
		for _, number := range c.numbers {
			b.delete(number)
		}
	}
}

func (b *book) hasOpen() bool { return len(slices.Concat(b.open...)) > 0 }

// all returns the tickets in the table, and openOf those that a worker has open, in a new slice.
func (b *book) all() raw.Slice              { return b.tickets(b.stored()) }
func (b *book) openOf(worker int) raw.Slice { return b.tickets(b.open[worker]) }

func (b *book) tickets(entries []numbered) raw.Slice {
	ticket := b.entry.ticket
	tickets := ticket.Make(len(entries))
	for i, n := range entries {
		ticket.Move(ticket.At(tickets, i), ticket.In(n.entry))
	}
	return tickets
}
