package journal

import "github.com/millrace/millrace/messages"

const (
	// minGarbage is how many needless bytes are worth a rewrite.
	minGarbage = 1 << 20
	// minStep is about how many bytes a checkpoint rewrites at least, so that an idle job finishes too.
	minStep = 128 << 10
	// hopeless is how many times larger than the state its files are, at the start of an epoch, if the
	// job's runs are too short to finish a rewrite.
	hopeless = 5
)

// rewriting decides when the nodes write their unchanged entries again, and how fast. A rewrite is spread
// over as many checkpoints as it takes for each to rewrite about as much as has changed, so none is slow.
// Once it is complete, the files from before its beginning hold nothing that later ones lack.
type rewriting struct {
	next     messages.Rewrite // zero if none is under way
	obsolete int              // how many of the chain's first files the rewrite under way replaces
	churn    int64            // the bytes changed or removed since the last rewrite began
}

// resumeRewriting returns the plan at the start of an epoch. A rewrite does not outlast its epoch.
func resumeRewriting(m *storedManifest) rewriting {
	r := rewriting{churn: m.stateBytes()}
	if m.Live > 0 && m.stateBytes() > hopeless*m.Live+minGarbage {
		r.begin(m, 1)
	}
	return r
}

// plan sets the next step, after a checkpoint that led from one manifest to another.
func (r *rewriting) plan(before, after *storedManifest, changed int64) {
	r.churn += changed + max(before.Live-after.Live, 0)
	stored, live := after.stateBytes(), float64(max(after.Live, 1))
	haste := max(float64(stored)/live-2, 1)
	step := float64(max(changed, minStep)) * haste / live
	switch done := r.next.To; {
	case done > 0 && done < 1:
		r.next = messages.Rewrite{From: done, To: min(done+step, 1)}
	case stored > max(2*after.Live, after.Live+minGarbage) && r.churn > after.Live/4:
		r.begin(after, step)
	default:
		r.next, r.obsolete = messages.Rewrite{}, 0
	}
}

func (r *rewriting) begin(m *storedManifest, step float64) {
	*r = rewriting{next: messages.Rewrite{To: min(step, 1)}, obsolete: len(m.Files)}
}

func (m *storedManifest) stateBytes() int64 { return totalBytes(m.Files) }

func totalBytes(files []storedFile) (bytes int64) {
	for _, f := range files {
		bytes += f.Bytes
	}
	return bytes
}
