package eventcases

import "pgregory.net/rapid"

// Random draws a case with disordered input, some of it late, cut into batches anywhere. Times are
// small and cross zero, so that records often fall exactly on a bound or on the watermark.
func Random(t *rapid.T) Case {
	length := func(name string, least, most int64) int64 { return rapid.Int64Range(least, most).Draw(t, name) }
	ops := []string{"windows", "windows", "windows", "windows", "inner", "left", "right", "full", "dedupe", "timers"}
	c := Case{Op: rapid.SampledFrom(ops).Draw(t, "op"), Lateness: length("lateness", 0, 20)}
	switch {
	case c.joins():
		c.From = length("from", -10, 10)
		c.To = c.From + length("span", 0, 15)
	case c.Op != "windows" || length("sessions", 0, 2) == 0:
		c.Gap = length("gap", 1, 12)
	default:
		c.Slide, c.Offset = length("slide", 1, 8), length("offset", -9, 9)
		c.Size = c.Slide + length("overlap", 0, 1)*length("more", 1, 40)
	}
	c.Updates = c.Op == "windows" && rapid.Bool().Draw(t, "updates")

	batches, id := rapid.IntRange(1, 6).Draw(t, "batches"), 0
	side := func() [][]Event {
		input, now := make([][]Event, batches+1), int64(-30)
		for n := range batches {
			for range length("records", 0, 20) {
				id++
				now += length("step", 0, 4)
				input[n] = append(input[n], Event{rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"), now - length("delay", 0, 15), id})
			}
		}
		id++
		input[batches] = []Event{{"end", 10_000, id}} // closes all that is open
		return input
	}
	if c.Left = side(); c.joins() {
		c.Right = side()
	}
	return c
}
