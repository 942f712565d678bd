package postgres

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
)

func checkColumns[T any](columns []string, values func(T, time.Time) []any) error {
	if values == nil {
		return errors.New("the function for the values is nil")
	}
	if len(columns) == 0 {
		return errors.New("there are no columns; name at least one")
	}
	for i, name := range columns {
		if slices.Contains(columns[:i], name) {
			return fmt.Errorf("the column %q is named twice", name)
		}
	}
	return nil
}

// rowSource gives the values of a batch's rows.
type rowSource struct {
	count int
	at    func(i int) ([]any, error)
}

// valuesOf calls the user's function. During a COPY that is on a goroutine of pgx, where a panic
// would end the process.
func valuesOf[T any](values func(T, time.Time) []any, row T, batch time.Time, columns []string) (out []any, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = dstream.Permanent(&dstream.PanicError{Operator: "the function for the values", Value: value, Stack: debug.Stack()})
		}
	}()
	out = values(row, batch)
	if len(out) != len(columns) {
		return nil, dstream.Permanent(fmt.Errorf("a row has %d values for the %d columns %s", len(out), len(columns), quoteAll(columns)))
	}
	return out, nil
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
