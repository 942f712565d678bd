package intake

import "time"

// Pacer sets a node's quota of input from how its batches went. It has no clock of its own.
type Pacer struct {
	budget     *Budget
	interval   time.Duration
	controller *Controller // nil if there is no quota
	// reach is the most input that a batch may be given by way of ranges. They take no memory while they
	// wait, but what a batch makes of them may. So it goes beyond the budget only while the heap is small.
	reach int64
}

// maxReach is how many budgets a batch may read, however little it has kept of its input so far.
const maxReach = 8

// Lap is how one batch went on this node.
type Lap struct {
	Bytes int64 // of this node's input
	// Took is its processing time, of which Waited was spent in exchanges with other nodes.
	Took, Waited time.Duration
	Delay        time.Duration // how late it began, by the leader's clock
	Heap         int64         // the live bytes of the process
}

// NewPacer returns a pacer, which sets no quota unless it is to control the rate.
func NewPacer(budget *Budget, interval time.Duration, control bool) *Pacer {
	p := &Pacer{budget: budget, interval: interval, reach: budget.limit}
	if control {
		p.controller, budget.ranges = NewController(interval), true
	}
	p.Begin()
	return p
}

// Begin says that a batch has taken the input so far, so that the next one may fill.
func (p *Pacer) Begin() {
	if p.controller != nil {
		p.budget.filling.Add(1)
		p.budget.Quota.Set(p.controller.Quota())
		p.budget.reach.Set(p.reach)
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
	stuck := p.moveReach(lap)
	return (p.budget.Starved() || stuck) && lap.Took < p.interval*3/4 && lap.Bytes >= p.budget.Limit()/2
}

// moveReach doubles or halves the reach. It reports whether that holds ranges back and cannot grow.
func (p *Pacer) moveReach(lap Lap) (stuck bool) {
	before, limit := p.reach, p.budget.limit
	switch {
	case lap.Heap > limit:
		p.reach = max(before/2, limit)
	case lap.Heap <= limit/2 && lap.Bytes > before/2 && before/maxReach < limit && before < Unlimited/2:
		p.reach = 2 * before
	}
	p.budget.reach.Refill(p.reach-before, Unlimited)
	return p.budget.outOfReach.Swap(false) && p.reach <= before
}

// WorthOverlapping reports whether a sink's write should go on beside the next batch. It is given how long
// this batch has computed, how long the write is likely to take, and the time left until the next tick.
//
// That gains nothing if the write will end in time or is very short. If it is most of the batch, the
// next one would only take its input earlier and then wait, which makes results later.
func WorthOverlapping(compute, write, left time.Duration) bool {
	return write > max(left, 0) && write >= compute/20 && compute >= write/2
}
