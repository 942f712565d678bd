package amend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/watermark"
	"github.com/millrace/millrace/messages"
)

// watermarkTable is where an operator that assigns event time keeps what it knows of each source's partitions.
const watermarkTable = "watermark"

// Rename gives operators new names, with their state and their logged input. names maps each old one to the new.
// A sink's destination goes on knowing it by the name that it has had there.
func (e *Editor) Rename(ctx context.Context, names map[string]string) error {
	rename := func(name *string) { *name = cmp.Or(names[*name], *name) }
	for i := range e.Manifest.Operators {
		op := &e.Manifest.Operators[i]
		if names[op.Name] != "" {
			e.notef("%q is now %q, with all that it has stored", op.Name, names[op.Name])
			op.Output = cmp.Or(op.Output, op.Name)
			rename(&op.Name)
		}
	}
	for i := range e.Unallocated {
		rename(&e.Unallocated[i].ID.Stream)
	}
	for _, b := range e.Batches {
		for i := range b.Blocks {
			rename(&b.Blocks[i].ID.Stream)
		}
		for i := range b.Partitions {
			rename(&b.Partitions[i].Stream)
		}
		for i := range b.Ended {
			rename(&b.Ended[i])
		}
	}
	return e.renameOrigins(ctx, rename)
}

// renameOrigins lets watermarks go on following the partitions of a source that has been renamed.
func (e *Editor) renameOrigins(ctx context.Context, rename func(*string)) error {
	coder, err := codec.For[watermark.Progress]()
	if err != nil {
		return err
	}
	for _, op := range e.Manifest.Operators {
		t := tableOf(&op, watermarkTable)
		if t == nil || codec.Compatible(t.Value, coder.Schema()) != nil {
			continue
		}
		err := e.Entries(ctx, t.ID, nil, func(entry Entry) (err error) {
			var progress watermark.Progress
			if err := coder.Decode(entry.Value, &progress); err != nil {
				return err
			}
			for i := range progress.Partitions {
				rename(&progress.Partitions[i].Origin.Stream)
			}
			entry.Value, err = coder.Append(nil, &progress)
			return cmp.Or(err, e.Set(ctx, t.ID, entry))
		})
		if err != nil {
			return fmt.Errorf("the watermark of %q: %w", op.Name, err)
		}
		t.Value = coder.Schema()
	}
	return nil
}

// Drop discards an operator, with its state and its logged input.
func (e *Editor) Drop(name string) error {
	if _, err := e.Operator(name); err != nil {
		return err
	}
	e.Manifest.Operators = slices.DeleteFunc(e.Manifest.Operators, func(op journal.Operator) bool { return op.Name == name })
	e.notef("discarded all that %q has stored", name)
	e.dropInput(name, func(string) bool { return true })
	return nil
}

// dropInput takes what was read from some partitions of a source out of the log.
func (e *Editor) dropInput(source string, covers func(partition string) bool) {
	var records int64
	goes := func(b messages.ReceivedBlockInfo) bool {
		if b.ID.Stream != source || b.Span != nil && !covers(b.Span.Partition) {
			return false
		}
		records += b.Records
		return true
	}
	e.Unallocated = slices.DeleteFunc(e.Unallocated, goes)
	for i := range e.Batches {
		b := &e.Batches[i]
		b.Blocks = slices.DeleteFunc(b.Blocks, goes)
		// The batch no longer shows that these partitions have been read to their end.
		b.Ended = slices.DeleteFunc(b.Ended, func(name string) bool { return name == source })
		for j, p := range b.Partitions {
			if p.Stream == source && covers(p.Partition) {
				b.Partitions[j].Lag = max(p.Lag, 1)
			}
		}
	}
	if records > 0 {
		e.notef("took %s of %q out of the batches that were logged and not checkpointed", english.Plural(int(records), "record", ""), source)
	}
}

// DropField takes a field out of the values that an operator has stored. path is the end of the field's path.
func (e *Editor) DropField(ctx context.Context, name, path string) error {
	op, err := e.Operator(name)
	if err != nil {
		return err
	}
	var types []string
	var conversions []conversion
	for i := range op.Tables {
		t := &op.Tables[i]
		types = append(types, t.Value)
		rewrite, err := codec.DropField(t.Value, path)
		switch {
		case err != nil:
			return err
		case rewrite == nil:
		case t.Name == graph.RecordsTable:
			return fmt.Errorf("%s is a field of the input of %q, which is no state; once the job has stopped cleanly, that type may change freely", path, name)
		default:
			conversions = append(conversions, conversion{name, *t, []*codec.Rewrite{rewrite}, "dropped"})
			t.Value = rewrite.Schema
		}
	}
	if len(conversions) == 0 {
		return fmt.Errorf("%q stores no field %s; its values have the types %s", name, path, strings.Join(types, " and "))
	}
	return e.convert(ctx, conversions)
}

// conversion is a table whose schema has been changed, and whose entries are still to be.
type conversion struct {
	operator string
	was      journal.Table
	rewrites []*codec.Rewrite
	verb     string
}

// convert stores the entries anew. It passes over a table that has been emptied or dropped meanwhile.
func (e *Editor) convert(ctx context.Context, conversions []conversion) error {
	for _, c := range conversions {
		op, _ := e.Operator(c.operator)
		if op == nil || tableOf(op, c.was.Name) == nil || tableOf(op, c.was.Name).ID != c.was.ID {
			continue
		}
		t, count := tableOf(op, c.was.Name), 0
		err := e.Entries(ctx, e.Empty(t), nil, func(entry Entry) error {
			err := fault.Catch("the migration", func() (err error) {
				for i := 0; i < len(c.rewrites) && err == nil; i++ {
					entry.Value, err = c.rewrites[i].Apply(entry.Value)
				}
				return err
			})
			if err != nil {
				key, _ := codec.ToJSON(entry.Key) // an unreadable key goes unnamed
				return fmt.Errorf("key %s: %w", key, err)
			}
			count++
			return e.Set(ctx, t.ID, entry)
		})
		if err != nil {
			return fmt.Errorf("the %s of %q: %w", t.Name, op.Name, err)
		}
		for _, rewrite := range c.rewrites {
			e.notef("%s %s in %s of the %s of %q", c.verb, strings.Join(rewrite.Paths, " and "), english.Plural(count, "entry", "entries"), t.Name, op.Name)
		}
	}
	return nil
}
