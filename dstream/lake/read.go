package lake

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/dstream"
)

// Input says what [Read] reads. A mistake in it is reported by the job's Start.
type Input[T any] struct {
	Place  Place
	Format Format[T]
	// Pattern chooses files by their names within the place, as in "2026-*/**/*.{csv,csv.gz}", where **
	// stands for any number of folders. By default all files are read, in all subfolders.
	Pattern string
	// OnError says what becomes of a row or a file that cannot be read. By default it ends the job,
	// with the file, the line and the cause.
	OnError dstream.ErrorPolicy
	// Poll is the pause between two listings, by default a second. It is at least ten times as long as
	// the last listing took.
	Poll time.Duration
	// Once ends the input when the files that are there have been read.
	Once bool
	// Name is what the checkpoint files the positions under. See [dstream.DStream.Named].
	Name string
}

// Read returns the rows of the files in a place: those there now, and those that arrive. It reads each
// file once, and skips files and folders whose names start with "." or "_". The second stream is empty
// unless OnError is dstream.DeadLetter; it has the text of each bad row, or none for a bad file.
//
// A checkpoint holds positions and not rows, so keep a file until its batch has been checkpointed. On
// a cluster the files are dealt to the nodes by name.
func Read[T any](c *dstream.Context, in Input[T], options ...dstream.SourceOption) (*dstream.DStream[T], *dstream.DStream[dstream.Rejected[string]]) {
	in.Pattern, in.Poll = cmp.Or(in.Pattern, "**"), cmp.Or(in.Poll, time.Second)
	outcomes := dstream.FromSource(c, &source[T]{Input: in}, options...)
	if in.Name != "" {
		outcomes.Named(in.Name)
	}
	rows, rejected := dstream.TryMap(outcomes, outcome[T].result, in.OnError)
	return rows, dstream.Map(rejected, func(r dstream.Rejected[outcome[T]]) dstream.Rejected[string] { return *r.Record.Bad })
}

// outcome is a row, or why it could not be read.
type outcome[T any] struct {
	Row T
	Bad *dstream.Rejected[string]
}

func (o outcome[T]) result() (T, error) {
	if o.Bad != nil {
		return o.Row, errors.New(o.Bad.Reason)
	}
	return o.Row, nil
}

func (in Input[T]) validate() error {
	switch {
	case !doublestar.ValidatePattern(in.Pattern) || in.Pattern[0] == '/':
		return fmt.Errorf("the Pattern %q is malformed; give one within the place, such as **/*.csv", in.Pattern)
	case in.Poll < 0:
		return fmt.Errorf("the Poll is %v; use a positive duration", in.Poll)
	}
	return validate(in.Place, in.Format)
}

func validate(place Place, format dstream.Validator) error {
	switch {
	case place == nil || place == Dir(""):
		return errors.New("the Place is missing; give one, such as lake.Dir(path)")
	case format == nil:
		return errors.New("the Format is nil")
	}
	if v, ok := place.(dstream.Validator); ok {
		return errors.Join(v.Validate(), format.Validate())
	}
	return format.Validate()
}
