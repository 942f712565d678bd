package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// inspect prints what a checkpoint holds. It leaves out a table that has only its heading.
func inspect(call *call) error {
	ctx, out := call.ctx, call.out
	if len(call.args) == 2 {
		return dump(ctx, out, call.args[0], call.args[1])
	}
	s, err := open(ctx, call.args[0])
	if err != nil {
		return err
	}
	c, err := read(ctx, s, func(journal.Operator) bool { return true })
	if err != nil {
		return err
	}
	positions, err := c.positions()
	if err != nil {
		return err
	}
	for i, rows := range [][][]string{c.overview(), c.batches(), positions, c.operators()} {
		if len(rows) == 1 {
			continue
		}
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := printTable(out, rows); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkpoint) overview() [][]string {
	m, last := c.Manifest, "none yet"
	if m.Time != m.Zero {
		last = batchTime(m.Time)
	}
	var bytes int64
	for _, file := range m.Files {
		bytes += file.Bytes
	}
	rows := [][]string{
		{"Job", m.Job},
		{"Batch interval", graph.Duration(m.Interval).String()},
		{"Began", batchTime(m.Zero)},
		{"Checkpointed batch", last},
		{"Batches to replay", strconv.Itoa(len(c.Batches))},
		{"State", size(bytes) + " in " + english.Plural(len(m.Files), "file", "")},
	}
	if m.Saved != 0 {
		rows = append(rows, []string{"Savepoint taken", batchTime(m.Saved)})
	}
	if len(m.Ancestors) > 0 {
		parent := m.Ancestors[len(m.Ancestors)-1]
		rows = append(rows, []string{"Restored from", fmt.Sprintf("job %s at batch %s", parent.Job, batchTime(parent.Logged))},
			[]string{"May rewind sinks", strconv.FormatBool(m.Rewinds)})
	}
	if m.SkipsUntil > m.Time {
		rows = append(rows, []string{"Skips failing records until", batchTime(m.SkipsUntil)})
	}
	for _, op := range m.Operators {
		if op.Requested != nil {
			rows = append(rows, []string{"Waiting move", fmt.Sprintf("%q to %s", op.Name, amend.Destination(op.Requested))})
		}
	}
	return rows
}

// batches lists the logged input that the state does not include.
func (c *checkpoint) batches() [][]string {
	rows := [][]string{{"LOGGED BATCH", "BLOCKS", "RECORDS", "SIZE"}}
	add := func(name string, blocks []messages.ReceivedBlockInfo) {
		var records, bytes int64
		for _, block := range blocks {
			records, bytes = records+block.Records, bytes+block.Bytes
		}
		rows = append(rows, []string{name, strconv.Itoa(len(blocks)), strconv.FormatInt(records, 10), size(bytes)})
	}
	for _, b := range c.Batches {
		add(batchTime(b.Time), b.Blocks)
	}
	if len(c.Unallocated) > 0 {
		add("the next", c.Unallocated)
	}
	return rows
}

// positions lists each partition's position in the state, and after the logged input.
func (c *checkpoint) positions() ([][]string, error) {
	rows := [][]string{{"SOURCE", "PARTITION", "CHECKPOINTED POSITION", "LOGGED POSITION"}}
	plan := graph.Plan{Batches: c.Batches, Unallocated: c.Unallocated}
	for _, op := range c.Manifest.Operators {
		at := slices.IndexFunc(op.Tables, func(t journal.Table) bool { return t.Name == graph.PositionsTable })
		if at < 0 {
			continue
		}
		partitions, err := follow(c.tables[op.Tables[at].ID], plan.Pending(op.Name))
		if err != nil {
			return nil, fmt.Errorf("a position of %q: %w", op.Name, err)
		}
		for _, name := range slices.Sorted(maps.Keys(partitions)) {
			p := partitions[name]
			rows = append(rows, []string{op.Name, cmp.Or(name, "-"), cmp.Or(string(p.stored), "-"), cmp.Or(string(p.logged), "-")})
		}
	}
	return rows, nil
}

// position is in JSON, and empty where the partition does not exist.
type position struct{ stored, logged []byte }

// follow moves a source's stored positions through its logged blocks.
func follow(stored entries, blocks []messages.ReceivedBlockInfo) (map[string]position, error) {
	names, err := codec.For[string]()
	if err != nil {
		return nil, err
	}
	partitions := map[string]position{}
	for key, value := range stored {
		var name string
		text, err := codec.ToJSON(value)
		err = cmp.Or(err, names.Decode([]byte(key), &name))
		if err != nil {
			return nil, err
		}
		partitions[name] = position{text, text}
	}
	for _, block := range blocks {
		if block.Span == nil {
			continue
		}
		p := position{stored: partitions[block.Span.Partition].stored}
		if len(block.Span.To) > 0 {
			p.logged, err = codec.ToJSON(block.Span.To)
			if err != nil {
				return nil, err
			}
		}
		partitions[block.Span.Partition] = p
	}
	return partitions, nil
}

func (c *checkpoint) operators() [][]string {
	rows := [][]string{{"OPERATOR", "KIND", "TABLE", "ENTRIES", "SIZE", "SETTINGS"}}
	for _, op := range c.Manifest.Operators {
		for _, t := range op.Tables {
			stored := c.tables[t.ID]
			rows = append(rows, []string{op.Name, op.Kind, t.Name, strconv.Itoa(len(stored)), size(stored.bytes()), op.Settings})
		}
	}
	return rows
}
