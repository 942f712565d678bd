package dstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
)

// WithRenamed says that the operator, source or output that was named old is now named name. It keeps its state,
// positions and logged input. A sink's destination goes on knowing it by the name that it had there.
//
// The option does nothing once the checkpoint has the new name, so it may stay in the program or go.
func WithRenamed(old, name string) Option {
	return func(cfg *driver.Config) {
		renamed := cfg.Changes.Renamed
		demand(cfg, old != "" && name != "" && old != name, "WithRenamed(%q, %q): give two different names", old, name)
		demand(cfg, renamed[old] == "", "WithRenamed: %q is given both the names %q and %q", old, renamed[old], name)
		demand(cfg, !slices.Contains(slices.Collect(maps.Values(renamed)), name), "WithRenamed: two operators are given the name %q", name)
		if renamed == nil {
			cfg.Changes.Renamed = map[string]string{}
		}
		cfg.Changes.Renamed[old] = name
	}
}

// WithMigration has Start call migrate for each value of type Old that the named operator has stored where the program
// now has a New: its state, its accumulators, or the records in its windows. Keys cannot change. Old need only be stored
// as the earlier type was, whatever its name. An error ends the start, and leaves the checkpoint as it was.
//
// The option does nothing once the checkpoint has the new type, so it may stay in the program or go. For the same
// reason the two types must be stored differently; to change only what a field means, rename it.
func WithMigration[Old, New any](operator string, migrate func(Old) (New, error)) Option {
	convert := func(from, to raw.Ref) (err error) {
		*raw.At[New](to), err = migrate(*raw.At[Old](from))
		return err
	}
	if migrate == nil {
		convert = nil
	}
	return withMigration(operator, raw.TypeFor[Old](), raw.TypeFor[New](), convert)
}

func withMigration(operator string, from, to *raw.Type, convert func(from, to raw.Ref) error) Option {
	return func(cfg *driver.Config) {
		fromCoder, fromErr := codec.Of(from)
		toCoder, toErr := codec.Of(to)
		if err := errors.Join(fromErr, toErr); err != nil {
			cfg.Faults = append(cfg.Faults, fmt.Errorf("dstream: WithMigration(%q): %w", operator, err))
			return
		}
		m := codec.Migration{From: fromCoder, To: toCoder, Convert: convert}
		demand(cfg, convert != nil, "WithMigration(%q): the function is nil", operator)
		demand(cfg, !m.Idle(), "WithMigration(%q): %v and %v are stored alike, so each start would convert the state again; rename a field of the new type",
			operator, from.Go, to.Go)
		cfg.Changes.Migrations = append(cfg.Changes.Migrations, amend.Migration{Operator: operator, Migration: m})
	}
}

// DryRun tells whether Start would open the checkpoint, while the old program may still be running on it. Call it once
// the graph is built. It checks the graph, runs the migrations, decodes all state and keeps none of it. It starts no
// source, calls no sink, and changes nothing. The checkpoint may also be a savepoint, and must exist.
//
// It judges by what a clean stop of the old program would leave. It returns a sentence for each thing that Start would
// change, and one more if Start would fail after a crash.
func (c *Context) DryRun(ctx context.Context) (changes []string, err error) {
	return c.job().DryRun(ctx)
}
