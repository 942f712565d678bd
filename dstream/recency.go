package dstream

// recency orders the entries of a partition from the least recently touched on, so that a sweep costs
// what it removes. It is a ring of links in a slice: entry i has link i+1, and link 0 joins the ends.
type recency struct{ links []link }

type link struct {
	before, after int32
	listed        bool
}

func newRecency(entries int) *recency { return &recency{links: make([]link, 1+entries)} }

// oldest returns the least recently touched entry, or -1.
func (r *recency) oldest() int { return int(r.links[0].after) - 1 }

func (r *recency) touch(i int) {
	r.remove(i)
	r.links = covering(r.links, i+1)
	at, last := int32(i+1), r.links[0].before
	r.links[at] = link{before: last, listed: true}
	r.links[last].after, r.links[0].before = at, at
}

func (r *recency) remove(i int) {
	if i+1 < len(r.links) && r.links[i+1].listed {
		l := r.links[i+1]
		r.links[l.before].after, r.links[l.after].before = l.after, l.before
		r.links[i+1] = link{}
	}
}
