package amend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
)

// A source is moved in two steps, because only its program knows what is behind it and where it can go. The command
// stores a request, and the job carries it out when it starts.

// RequestMove has the next start move a source, or with nil no longer do so.
func (e *Editor) RequestMove(ctx context.Context, source string, move *journal.Move) error {
	op, err := e.Operator(source)
	if err != nil {
		return err
	}
	if tableOf(op, graph.PositionsTable) == nil {
		return fmt.Errorf("%q is a %s, which has no positions; only a source that can be read again can be moved", source, op.Kind)
	}
	if move == nil && op.Requested == nil {
		return fmt.Errorf("no move of %q is waiting", source)
	}
	if move != nil {
		err = e.checkPartitions(ctx, op, move)
	}
	if op.Requested != nil {
		e.notef("cancelled the move of %q to %s, which was waiting", source, Destination(op.Requested))
	}
	op.Requested = move
	return err
}

// checkPartitions refuses an offset in a partition that the source has never had.
func (e *Editor) checkPartitions(ctx context.Context, op *journal.Operator, move *journal.Move) error {
	known := map[string]bool{}
	err := e.eachPosition(ctx, op, func(partition string, _ Entry) error {
		known[partition] = true
		return nil
	})
	for _, block := range (&graph.Plan{Batches: e.Batches, Unallocated: e.Unallocated}).Pending(op.Name) {
		known[block.Span.Partition] = true
	}
	for partition := range move.Offsets {
		if err == nil && !known[partition] {
			return fmt.Errorf("%q has no partition %q; it has %q", op.Name, partition, slices.Sorted(maps.Keys(known)))
		}
	}
	return err
}

func (e *Editor) eachPosition(ctx context.Context, op *journal.Operator, f func(partition string, entry Entry) error) error {
	names, err := codec.For[string]()
	if err != nil {
		return err
	}
	return e.Entries(ctx, tableOf(op, graph.PositionsTable).ID, nil, func(entry Entry) error {
		var partition string
		if err := names.Decode(entry.Key, &partition); err != nil {
			return err
		}
		return f(partition, entry)
	})
}

// Destination says where a move leads.
func Destination(move *journal.Move) string {
	switch {
	case move.Time != 0:
		return graph.Stamp(move.Time)
	case move.All:
		return "its start"
	}
	var places []string
	for _, partition := range slices.Sorted(maps.Keys(move.Offsets)) {
		places = append(places, fmt.Sprintf("offset %d of %s", move.Offsets[partition], partition))
	}
	return english.OxfordWordSeries(places, "and")
}

// move carries out the requests of the graph's sources.
func (e *Editor) move(ctx context.Context, g *graph.Graph) error {
	behind := map[*graph.Vertex]bool{}
	for _, v := range g.Vertices {
		behind[v] = slices.ContainsFunc(v.Inputs, func(edge graph.Edge) bool { return behind[edge.From] })
		op, _ := e.Operator(v.Op.Name)
		switch {
		case op == nil || len(v.Tables) == 0:
		case op.Requested != nil && v.Source != nil:
			behind[v] = !op.Requested.KeepWindows
			if err := e.moveSource(ctx, op, v.Source); err != nil {
				return err
			}
		case behind[v] && v.Timebound:
			for i := range op.Tables {
				e.Empty(&op.Tables[i])
			}
			e.notef("%q begins afresh, since a source before it is moved", op.Name)
		case behind[v] && !v.Output:
			for _, spec := range v.Tables {
				if t := tableOf(op, spec.Name); t != nil && spec.Timebound {
					e.Empty(t)
				}
			}
			e.notef("%q keeps its state, though a source before it is moved; `millrace drop` would discard it", op.Name)
		}
	}
	return nil
}

func (e *Editor) moveSource(ctx context.Context, op *journal.Operator, source *graph.Source) error {
	move := op.Requested
	var refusal error
	switch {
	case move.Time == 0 && len(move.Offsets) == 0:
	case source.CheckMove == nil:
		refusal = errors.New("it can be moved only to its start")
	default:
		refusal = source.CheckMove(*move)
	}
	if refusal != nil {
		return mismatch{fmt.Errorf("%q cannot be moved to %s: %w; ask for another place with `millrace move`, or add -cancel to that",
			op.Name, Destination(move), refusal)}
	}
	e.notef("%q is moved to %s", op.Name, Destination(move))
	e.dropInput(op.Name, move.Covers)
	positions := tableOf(op, graph.PositionsTable)
	if move.All {
		e.Empty(positions)
		op.Requested, op.Moved = nil, move
		return nil
	}
	// An earlier move still holds for the partitions that have had no position since.
	inForce := journal.Move{Offsets: map[string]int64{}}
	if op.Moved != nil {
		inForce.Time = op.Moved.Time
		maps.Copy(inForce.Offsets, op.Moved.Offsets)
	}
	maps.Copy(inForce.Offsets, move.Offsets)
	op.Requested, op.Moved = nil, &inForce
	return e.eachPosition(ctx, op, func(partition string, entry Entry) error {
		if !move.Covers(partition) {
			return nil
		}
		entry.Value = nil
		return e.Set(ctx, positions.ID, entry)
	})
}
