package intake

import "time"

// Pacer sets a node's quota of input from how its batches went. It has no clock of its own.
type Pacer struct {
	budget     *Budget
	interval   time.Duration
	controller *Controller // nil if there is no quota
}

// Lap is how one batch went on this node.
type Lap struct {
	Bytes int64 // of this node's input
	// Took is its processing time, of which Waited was spent in exchanges with other nodes.
	Took, Waited time.Duration
	Delay        time.Duration // how late it began, by the leader's clock
}

// NewPacer returns a pacer, which sets no quota unless it is to control the rate.
func NewPacer(budget *Budget, interval time.Duration, control bool) *Pacer {
	p := &Pacer{budget: budget, interval: interval}
	if control {
		p.controller = NewController(interval)
	}
	p.Begin()
	return p
}

// Begin says that a batch has taken the input so far, so that the next one may fill.
func (p *Pacer) Begin() {
	if p.controller != nil {
		p.budget.Quota.Set(p.controller.Quota())
	}
}

// End takes in that batch's lap. It reports whether the byte budget, and not the work, limited its input.
func (p *Pacer) End(lap Lap) (starved bool) {
	if p.controller != nil {
		before := p.controller.Quota()
		// A batch takes equally long on all nodes, so that alone would never even out their shares. Leaving
		// out half the wait lets an idle node take more, and still holds all back if the network is slow.
		p.budget.Overloaded.Store(p.controller.Observe(lap.Bytes, lap.Took-lap.Waited/2, lap.Delay))
		// The next batch is filling already, and need not wait for the one after to gain from this.
		p.budget.Quota.Refill(p.controller.Quota()-before, Unlimited)
	}
	return p.budget.Starved() && lap.Took < p.interval*3/4 && lap.Bytes >= p.budget.Limit()/2
}
