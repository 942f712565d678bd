package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/internal/retry"
)

// lettersSuffix makes the name under which an output's second sink files its commits.
const lettersSuffix = " dead letters"

// writeFailure is an error of a sink's Write, which its rows may have caused.
type writeFailure struct{ error }

func (f writeFailure) Unwrap() error { return f.error }

// marking calls a sink's Write or Stage, and marks a failure that another try cannot mend.
func marking(op *engine.Op, write func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = retry.Permanent(op.Panicked(value))
		}
		if retry.IsPermanent(err) {
			err = writeFailure{err}
		}
	}()
	return write()
}

// deliver writes a batch, and deals with the rows that the sink refuses as the output's policy says. rows are the
// records of in, which is nil if the batch has ended meanwhile.
//
// Dead letters are committed before the other rows. A replay of a batch that the sink has could not find them again.
func (w *writer) deliver(ctx context.Context, at graph.Moment, in *engine.Data, rows raw.Slice) error {
	if w.letters != nil { // its ledger must learn of a commit that a crash has kept out of it
		if err := w.letters.write(ctx, at, raw.Slice{}); err != nil {
			return fmt.Errorf("its dead letters: %w", err)
		}
	}
	failure := w.write(ctx, at, rows)
	if !errors.As(failure, new(writeFailure)) || w.target.CheckRows == nil || ctx.Err() != nil {
		return failure
	}
	refused, err := w.checkRows(ctx, at, rows)
	indexes, err := blamed(refused, rows.Len, failure, err)
	if err != nil {
		return err
	}
	typ := w.Inputs[0].From.Type
	if w.letters == nil && !w.Op.Tolerating() {
		first := indexes[0]
		position := engine.Trace{}.Of(typ, typ.At(rows, first))
		if in != nil {
			position = engine.Positions(ctx, w.Op, in, rows)(first)
		}
		return refusal(refused, engine.Describe(typ, typ.At(rows, first), position), first, failure)
	}
	if w.letters != nil {
		letter, position := w.target.Letters.Type, engine.Positions(ctx, w.Op, in, rows)
		letters := letter.Make(len(indexes))
		for n, i := range indexes {
			engine.WriteLetter(letter, letter.At(letters, n), in.Type, in.Type.At(rows, i), redact.Text(refused[i].Error()), position(i))
		}
		if err := w.letters.write(ctx, at, letters); err != nil {
			return fmt.Errorf("writing its dead letters: %w", err)
		}
	}
	if err := w.write(ctx, at, without(typ, rows, indexes)); err != nil {
		return err
	}
	setAside(w.Context, typ, rows, refused, indexes)
	return nil
}

// stageSifted adds the ticket of some rows to tickets, and deals with those that the sink refuses as the output's policy says.
// reject makes dead letters of them, and is nil if there are to be none.
func (s *stager) stageSifted(ctx context.Context, turn Turn, typ *raw.Type, rows raw.Slice, tickets *raw.Slice, reject engine.Reject) error {
	stage := func(int) error {
		return marking(s.Op, func() error {
			ticket, err := s.phases.Stage(ctx, turn, rows)
			if err == nil {
				s.phases.Ticket.Move(s.phases.Ticket.Push(tickets), ticket)
			}
			return err
		})
	}
	failure := s.call(ctx, stage)
	if !errors.As(failure, new(writeFailure)) || s.phases.CheckRows == nil || ctx.Err() != nil {
		return failure
	}
	var refused map[int]error
	err := s.call(ctx, func(int) (err error) {
		refused, err = s.phases.CheckRows(ctx, Commit{Job: turn.Job, Output: turn.Output, Time: turn.Time, Epoch: turn.Epoch}, rows)
		return err
	})
	indexes, err := blamed(refused, rows.Len, failure, err)
	if err != nil {
		return err
	}
	if first := typ.At(rows, indexes[0]); !s.Op.Tolerating() {
		return refusal(refused, engine.Describe(typ, first, engine.Trace{}.Of(typ, first)), indexes[0], failure)
	}
	if reject == nil {
		setAside(s.Context, typ, rows, refused, indexes)
	} else {
		for _, i := range indexes {
			reject.SetAside(typ.At(rows, i), redact.Text(refused[i].Error()))
		}
	}
	rows = without(typ, rows, indexes)
	if rows.Len == 0 {
		return nil
	}
	return s.call(ctx, stage)
}

// blamed returns, in order, the indexes of the rows that CheckRows has refused. If there are none, it returns the failure
// that they were to explain.
func blamed(refused map[int]error, rows int, failure, checkErr error) ([]int, error) {
	maps.DeleteFunc(refused, func(_ int, err error) bool { return err == nil })
	indexes := slices.Sorted(maps.Keys(refused))
	switch {
	case checkErr != nil:
		return nil, fmt.Errorf("%w; looking for a row to blame has failed too: %w", failure, checkErr)
	case len(indexes) == 0:
		return nil, failure
	case indexes[0] < 0 || indexes[len(indexes)-1] >= rows:
		return nil, fmt.Errorf("%w; CheckRows has refused the rows %v, and there are %d", failure, indexes, rows)
	}
	return indexes, nil
}

// refusal is the error that ends a job over refused rows, of which the first is described.
func refusal(refused map[int]error, described string, first int, failure error) error {
	if !strings.Contains(failure.Error(), refused[first].Error()) {
		described += ": " + refused[first].Error()
	}
	return fmt.Errorf("%w; the sink refuses %s, and OnError or `millrace skip` would go on without. The first is %s",
		failure, english.Plural(len(refused), "row", ""), described)
}

// setAside counts the refused rows, and logs the first few.
func setAside(c *graph.Context, typ *raw.Type, rows raw.Slice, refused map[int]error, indexes []int) {
	const mostLogged = 10
	c.Counters.Rejected.Add(int64(len(indexes)))
	for _, i := range indexes[:min(len(indexes), mostLogged)] {
		c.Logger.Warn("set aside a row that the sink refuses", "operator", c.Op.Name, "row", engine.Quote(typ.Any(typ.At(rows, i))),
			"reason", refused[i], "of", len(indexes))
	}
}

// checkRows asks the sink which rows it refuses, once it has recovered from the write that failed.
func (w *writer) checkRows(ctx context.Context, at graph.Moment, rows raw.Slice) (refused map[int]error, err error) {
	err = w.outside.Retry(ctx, func(int) error {
		return w.calls.Do(ctx, func() error {
			if err := w.try(ctx, at, raw.Slice{}); err != nil || w.has(at) {
				return err
			}
			w.recovered = false
			refused, err = w.target.CheckRows(ctx, w.commit(at), rows)
			return err
		})
	})
	return refused, err
}

// without returns a copy of rows that lacks those at some indexes, which are in order.
func without(typ *raw.Type, rows raw.Slice, indexes []int) (kept raw.Slice) {
	from := 0
	for _, i := range indexes {
		kept, from = typ.Append(kept, typ.Cut(rows, from, i)), i+1
	}
	return typ.Append(kept, typ.Cut(rows, from, rows.Len))
}
