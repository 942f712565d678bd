// Package fault turns panics into errors, and finds the user's line for an error to point at.
package fault

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// ErrGoexit reports a function that ended its goroutine, as t.FailNow does, instead of returning.
var ErrGoexit = errors.New("a function called runtime.Goexit")

// Panic is a recovered panic.
type Panic struct {
	Operator string // what was running, with the line that built it
	Value    any
	Stack    []byte
	Record   string // the record or key that it was working on, if that is known
}

// Recovered describes value. Call it in the deferred function, while the stack still stands.
func Recovered(operator string, value any) *Panic {
	return &Panic{Operator: operator, Value: value, Stack: debug.Stack()}
}

func (p *Panic) Error() string {
	if p.Record != "" {
		return fmt.Sprintf("panic in %s: %v; at %s\n\n%s", p.Operator, p.Value, p.Record, p.Stack)
	}
	return fmt.Sprintf("panic in %s: %v\n\n%s", p.Operator, p.Value, p.Stack)
}

// Unwrap returns the panic's value if that is an error.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// Catch calls f and returns its error, or its panic as a [*Panic].
func Catch(operator string, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Recovered(operator, value)
		}
	}()
	return f()
}

// Site is a call stack, kept cheaply until an error needs the user's line in it.
type Site [16]uintptr

// Here returns the caller's site.
func Here() (s Site) {
	runtime.Callers(2, s[:])
	return s
}

// String returns the file and line of the innermost call from outside the library.
func (s Site) String() string {
	frames := runtime.CallersFrames(s[:])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.File != "" && !inLibrary(frame) {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
	return "an unknown line"
}

func inLibrary(frame runtime.Frame) bool {
	path, ours := strings.CutPrefix(frame.Function, "github.com/millrace/millrace/")
	return ours && !strings.HasPrefix(path, "examples/") && !strings.HasSuffix(frame.File, "_test.go")
}
