package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/messages"
)

const second Time = 1000

// script plays the generator for a timeline of one-second batches.
type script struct {
	*Timeline
	outlook func(after Time) Outlook // nil if no operator needs a tick
}

func play(cfg Config) *script {
	cfg.Interval = second
	return &script{Timeline: New(cfg)}
}

// begin returns the batch that starts when the clock shows now.
func (s *script) begin(now Time) (messages.AllocateBlocks, bool) {
	s.Tick(now - now%second)
	at := time.UnixMilli(int64(now))
	return s.Begin(at, at)
}

func (s *script) complete(b messages.AllocateBlocks) {
	s.Allocated(messages.Batch{Time: b.Time, Absent: b.Absent, Shift: b.Shift, Backlog: b.Recovering})
	var outlook Outlook
	if s.outlook != nil {
		outlook = s.outlook(b.Time)
	}
	s.Completed(outlook)
}

// at runs and commits every batch that starts while the clock shows now, and describes them in seconds.
func (s *script) at(now Time) (batches []string) {
	for b, ok := s.begin(now); ok; b, ok = s.begin(now) {
		s.complete(b)
		s.BeginEncoding()
		s.Encoded()
		s.Committed(b.Time)
		batches = append(batches, describe(b))
	}
	return batches
}

func describe(b messages.AllocateBlocks) string {
	text := fmt.Sprint(b.Time / second)
	for _, part := range []struct {
		shown bool
		text  string
	}{
		{b.Hold, "held"}, {b.Absent != 0, fmt.Sprint("absent=", b.Absent/second)}, {b.Recovering, "recovering"},
		{b.Shift != 0, fmt.Sprint("shift=", b.Shift/second)}, {b.Final, "final"},
	} {
		if part.shown {
			text += " " + part.text
		}
	}
	return text
}

// until returns an outlook under which every tick up to last is due.
func until(last Time) func(Time) Outlook {
	return func(after Time) Outlook {
		if after >= last {
			return Outlook{}
		}
		return Outlook{Due: after + second}
	}
}

func TestWhichBatchesRun(t *testing.T) {
	type step struct {
		now  Time
		want []string
	}
	for name, c := range map[string]struct {
		cfg     Config
		outlook func(Time) Outlook
		steps   []step
	}{
		"one for each tick": {steps: []step{{500, nil}, {1000, []string{"1"}}, {1999, nil}, {2000, []string{"2"}}}},
		"downtime is skipped, and is no silence": {
			cfg:   Config{Last: 5 * second, Resumed: true},
			steps: []step{{3605 * second, []string{"3605 absent=3599 recovering"}}, {3606 * second, []string{"3606 absent=3599 recovering"}}},
		},
		"a window's missed ticks run, and leave the input to the present": {
			cfg: Config{Last: 5 * second, Outlook: Outlook{Due: 6 * second}}, outlook: until(7 * second),
			steps: []step{{100 * second, []string{"6 held absent=1 recovering", "7 held absent=2 recovering", "100 absent=94 recovering"}}},
		},
		"a step of the clock is an absence": {
			steps: []step{{0, nil}, {second, []string{"1"}}, {60 * second, []string{"60 absent=58 recovering"}}},
		},
		"a clock that is behind the log repeats no time": {
			cfg: Config{Last: 10 * second}, steps: []step{{3 * second, nil}, {11 * second, []string{"11"}}},
		},
		"logged batches come first": {
			cfg: Config{Last: second, Replay: []Time{2 * second, 3 * second}}, steps: []step{{4 * second, []string{"2", "3", "4"}}},
		},
		"a quick restart still waits for the backlog of an earlier absence": {
			cfg:   Config{Last: 100 * second, Absent: 90 * second, Resumed: true},
			steps: []step{{101 * second, []string{"101 absent=90 recovering"}}},
		},
		"a restart that misses no tick still waits for its sources": {
			cfg: Config{Last: 100 * second, Resumed: true}, steps: []step{{101 * second, []string{"101 recovering"}}},
		},
		"the last batch of a limit is left to the stop": {
			cfg: Config{Limit: 2}, steps: []step{{0, nil}, {second, []string{"1"}}, {2 * second, nil}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(c.cfg)
			s.outlook = c.outlook
			for _, step := range c.steps {
				require.Equal(t, step.want, s.at(step.now), "at %d ms", step.now)
			}
		})
	}
}

func TestWhichBatchesAStopRuns(t *testing.T) {
	for name, c := range map[string]struct {
		ahead bool
		stop  messages.StopGenerator
		want  []string
	}{
		"one early batch":                            {want: []string{"1"}},
		"none if other nodes go on":                  {stop: messages.StopGenerator{HandOver: true}},
		"windows report at the end of the input":     {stop: messages.StopGenerator{Final: true}, want: []string{"1 final", "60 absent=59 final"}},
		"a lead over the clock does not grow for it": {ahead: true, stop: messages.StopGenerator{Final: true}, want: []string{"1 final", "2 absent=1 shift=58 final"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(Config{Ahead: c.ahead})
			s.outlook = func(after Time) Outlook {
				if after > second {
					return Outlook{}
				}
				return Outlook{Unreported: 60 * second}
			}
			s.Stop(c.stop)
			require.Equal(t, c.want, s.at(0))
			require.True(t, s.Finished())
		})
	}
}

func TestOnlySoManyBatchesPassAnUnwrittenCheckpoint(t *testing.T) {
	s := play(Config{})
	for tick := second; tick <= maxUnsaved*second; tick += second {
		b, ok := s.begin(tick)
		require.True(t, ok)
		s.complete(b)
	}
	_, ok := s.begin((maxUnsaved + 1) * second)
	require.False(t, ok)
}

func TestAnotherLayoutWaitsForTheCheckpoint(t *testing.T) {
	logged, present := messages.Layout{Nodes: 3, Workers: 2}, messages.Layout{Nodes: 1, Workers: 4}
	s := play(Config{Replay: []Time{second}, Layouts: []messages.Layout{logged, present}})
	replayed, _ := s.begin(2 * second)
	require.Equal(t, logged, replayed.Layout)
	s.complete(replayed)
	s.BeginEncoding()
	s.Encoded()
	_, ok := s.begin(2 * second)
	require.False(t, ok)

	s.Committed(second)
	next, _ := s.begin(2 * second)
	require.Equal(t, present, next.Layout)
}
