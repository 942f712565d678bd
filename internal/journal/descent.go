package journal

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/millrace/millrace/messages"
)

// keptAncestors is how many of the jobs that it was restored from a manifest remembers.
const keptAncestors = 100

// Ancestor is a job from whose savepoint another was restored. The two have the same batches up to Logged.
//
// A restored job has an id of its own, because both may go on, and a sink has to tell their batches apart.
type Ancestor struct {
	Job    string
	Logged messages.Time
}

// descendantOf returns a new id that shows which job its line began with.
func descendantOf(job string) string { return founderOf(job) + "." + rand.Text()[:10] }

func founderOf(job string) string {
	founder, _, _ := strings.Cut(job, ".")
	return founder
}

// Related reports whether a job is this one, or restores link the two.
func (m *Manifest) Related(job string) bool { return founderOf(job) == founderOf(m.Job) }

// Shares reports whether batch t of a job is a batch of this one too.
func (m *Manifest) Shares(job string, t messages.Time) bool {
	return job == m.Job || slices.ContainsFunc(m.Ancestors, func(a Ancestor) bool { return a.Job == job && t <= a.Logged })
}

// Logged returns the time of the last batch that the log has.
func (r *Recovered) Logged() messages.Time {
	if len(r.Batches) > 0 {
		return r.Batches[len(r.Batches)-1].Time
	}
	return r.Manifest.Time
}
