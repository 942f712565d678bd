package collection

// Handle is embedded in a user's map or list. It brings the Spec to the operators, and adds nothing to what users see.
type Handle struct{ held *Spec }

// Holder is whatever embeds a Handle.
type Holder interface{ spec() *Spec }

// NewHandle returns a handle of spec.
func NewHandle(spec *Spec) Handle { return Handle{spec} }

func (h Handle) spec() *Spec { return h.held }

// SpecOf returns the Spec of a user's map or list.
func SpecOf(h Holder) *Spec { return h.spec() }
