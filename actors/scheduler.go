package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// JobSchedulerConfig configures a [JobScheduler].
type JobSchedulerConfig struct {
	Env
	// Executors has one for each node.
	Executors []*actor.PID
}

// JobScheduler runs one job at a time, in the order submitted, on every executor. A batch is
// complete only when all its jobs are. After a failed one it runs nothing more.
func JobScheduler(cfg JobSchedulerConfig) *actor.Props {
	return props("the job scheduler", cfg.Env, func(s *shell) func(actor.Context) {
		return (&scheduler{shell: s, executors: cfg.Executors}).receive
	})
}

type jobSet struct {
	messages.SubmitJobSet
	from *actor.PID
}

// scheduler holds one set when a JobGenerator feeds it, since that waits for each answer.
//
// Invariant: if running > 0, that many executors are at work on sets[0].Jobs[0].
type scheduler struct {
	*shell
	executors []*actor.PID

	sets    []jobSet
	running int
	failed  bool
}

func (s *scheduler) receive(ctx actor.Context) {
	if s.failed {
		return
	}
	switch m := ctx.Message().(type) {
	case messages.SubmitJobSet:
		s.sets = append(s.sets, jobSet{m, ctx.Sender()})
	case messages.TaskFinished:
		if s.running == 0 || m.Time != s.sets[0].Time || m.Job != s.sets[0].Jobs[0] {
			return
		}
		if m.Err != nil {
			s.failed = true
			s.send(s.sets[0].from, messages.BatchFailed{Time: m.Time, Err: m.Err})
			return
		}
		s.running--
		if s.running == 0 {
			s.sets[0].Jobs = s.sets[0].Jobs[1:]
		}
	}
	for s.running == 0 && len(s.sets) > 0 {
		s.startNext()
	}
}

func (s *scheduler) startNext() {
	set := s.sets[0]
	if len(set.Jobs) == 0 {
		s.sets = s.sets[1:]
		s.send(set.from, messages.BatchCompleted{Time: set.Time})
		return
	}
	s.running = len(s.executors)
	if s.running == 0 {
		panic("it has no executor")
	}
	for _, executor := range s.executors {
		s.send(executor, messages.RunTask{Time: set.Time, Job: set.Jobs[0]})
	}
}
