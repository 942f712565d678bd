package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Policy is a dstream.ErrorPolicy.
type Policy int

// The policies.
const (
	Fail Policy = iota
	Skip
	DeadLetter
)

// LettersPort is the port of an operator's dead letters. The worker fills it, and not the operator.
const LettersPort = -1

// Tolerance says what an operator does about a record on which it fails.
type Tolerance struct {
	// Able says that it can go on after such a record. Its stages must then heed engine.Op.Rejecting.
	Able   bool
	Policy Policy
	// SkipsOnly says that it has no dead letters to give.
	SkipsOnly bool
	// Screens says that the policy decides which rows its state is made of, so that it cannot change under that state.
	Screens bool
	Letter  *raw.Type // of the records at LettersPort, if that has a stream
	// OwnPort, if not 0, is a port at which the operator itself puts out dead letters.
	OwnPort int
}

// Tolerant is the tolerance of an operator that takes any policy. One that calls no function of the user's is so too.
var Tolerant = Tolerance{Able: true}

// Skipping is the tolerance of an operator that takes no policy but Skip.
var Skipping = Tolerance{Able: true, SkipsOnly: true}

// Screening is the tolerance of a table that leaves out the rows on which it would fail, when they come and when they go.
var Screening = Tolerance{Able: true, SkipsOnly: true, Screens: true}

// settings returns Settings, and the policy if that too gives the stored state its meaning.
func (v *Vertex) settings() string {
	if !v.Tolerance.Screens || v.Tolerance.Policy == Fail {
		return v.Settings
	}
	return strings.TrimPrefix(v.Settings+" and an error policy", " and ")
}

// OnError sets the operator's policy.
func (v *Vertex) OnError(policy Policy) {
	v.Amend("OnError", func(s *Spec) { s.Tolerance.Policy = policy })
}

// SetLetters gives the operator, which must read in, the policy DeadLetter and letters of a type.
func (v *Vertex) SetLetters(in *Vertex, letter *raw.Type) {
	v.Amend("DeadLetters", func(s *Spec) {
		switch {
		case !slices.ContainsFunc(s.Inputs, func(e Edge) bool { return e.From == in }):
			s.Faultf("DeadLetters was given %v as its input, which it does not read", in.Op)
		case len(s.Inputs) > 1:
			s.Faultf("it reads several streams, so its dead letters would have no one type; use Skip")
		default:
			s.Tolerance.Policy, s.Tolerance.Letter = DeadLetter, letter
		}
	})
}

func (v *Vertex) checkPolicy() error {
	t := v.Tolerance
	delivered := v.IsRead(LettersPort) || t.OwnPort != 0 && v.IsRead(t.OwnPort)
	switch {
	case t.Policy < Fail || t.Policy > DeadLetter:
		return fmt.Errorf("policy %d is none of Fail, Skip and DeadLetter", t.Policy)
	case t.Policy == Fail && t.Letter == nil:
		return nil
	case !t.Able && v.Output:
		return errors.New("it cannot set single records aside; use a sink that is a RowChecker, or check the records in a Map before it")
	case !t.Able:
		return errors.New("a source takes no policy; give it to the operator that parses the records")
	case t.Policy == DeadLetter && t.SkipsOnly:
		return errors.New("it has no dead letters; use Skip, or check the records in a Map before it and read the dead letters of that")
	case t.Policy == DeadLetter && v.Output && !delivered:
		return errors.New("a sink's dead letters go to a second sink; give it one with TryWriteTo, TryWriteInTwoPhases or lake.TryWrite, or use Skip")
	case t.Policy == DeadLetter && !delivered:
		return errors.New("its dead letters reach no output and would be lost; give them one, or use Skip")
	}
	return nil
}
