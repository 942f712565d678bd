package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/journal"
)

// dump prints a line for each entry of an operator's tables, in the order of the stored keys.
func dump(ctx context.Context, out io.Writer, dir, operator string) error {
	s, err := open(ctx, dir)
	if err != nil {
		return err
	}
	named := func(op journal.Operator) bool { return op.Name == operator }
	c, err := read(ctx, s, named)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(c.Manifest.Operators, named)
	if at < 0 {
		var names []string
		for _, op := range c.Manifest.Operators {
			names = append(names, op.Name)
		}
		return fmt.Errorf("%s has no operator %q; it has %q", dir, operator, names)
	}
	for _, t := range c.Manifest.Operators[at].Tables {
		name, _ := json.Marshal(t.Name) // any string can be written
		stored := c.tables[t.ID]
		for _, k := range slices.Sorted(maps.Keys(stored)) {
			key, keyErr := codec.ToJSON([]byte(k))
			value, valueErr := codec.ToJSON(stored[k])
			if err := cmp.Or(keyErr, valueErr); err != nil {
				return fmt.Errorf("an entry in table %s of %q: %w", name, operator, err)
			}
			if _, err := fmt.Fprintf(out, `{"table":%s,"key":%s,"value":%s}`+"\n", name, key, value); err != nil {
				return err
			}
		}
	}
	return nil
}
