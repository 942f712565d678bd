package engine

// inheritance is what a user's function hands on to the operators that it makes, as in a Transform.
type inheritance struct {
	after   uint64   // the serial of the last operator that was made before
	rejects *Rejects // nil unless records are set aside
	ordered bool
}

// Within calls f, in which a user's function makes operators of its own on e's collections. They take op's policy.
// If ordered is set, a Repartition among them first puts the records in order, since ranks do not outlast it.
func (e *Env) Within(op *Op, ordered bool, f func()) {
	e.inherited.Store(&inheritance{opsMade.Load(), op.rejects.Load(), ordered})
	defer e.inherited.Store(nil)
	f()
}

// bequeath gives op the policy of the operator that it was made within, if any.
func (e *Env) bequeath(op *Op) {
	in := e.inherited.Load()
	if in != nil && in.rejects != nil && op.serial > in.after {
		op.Tolerate(in.rejects)
	}
}

func (e *Env) inheritsOrder() bool {
	in := e.inherited.Load()
	return in != nil && in.ordered
}
