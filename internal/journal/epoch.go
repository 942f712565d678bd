package journal

// Epoch returns the number of the latest claim, or 0 if there has been none.
func (r *Recovered) Epoch() int64 { return r.epoch }
