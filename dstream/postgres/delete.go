package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
)

// change is a row that says what is to be done with it, as a [dstream.Change] does.
type change interface{ Operation() dstream.ChangeOp }

// operationsOf returns the operation of each of rows. It returns nil unless they are changes.
func operationsOf[T any](rows []T) (ops []dstream.ChangeOp) {
	if !isChange[T]() {
		return nil
	}
	for _, row := range rows {
		ops = append(ops, any(row).(change).Operation())
	}
	return ops
}

func isChange[T any]() bool {
	_, ok := any(*new(T)).(change)
	return ok
}

// deletion deletes the row of one key. Its parameters are the values of the key's columns, in their order.
func (u Upsert) deletion(table pgx.Identifier) string {
	var conditions []string
	for i, name := range u.Key {
		// An index cannot serve "is not distinct from".
		conditions = append(conditions, fmt.Sprintf("(%[1]s = $%[2]d or %[1]s is null and $%[2]d is null)", quote(name), i+1))
	}
	return fmt.Sprintf("delete from %s where %s", table.Sanitize(), strings.Join(conditions, " and "))
}

// keyOf returns those of a row's values that belong to its key.
func (u upserter) keyOf(values []any) (key []any) {
	for _, name := range u.key {
		key = append(key, values[slices.Index(u.columns, name)])
	}
	return key
}
