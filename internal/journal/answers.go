package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

const answersMagic = "MRAN"

var answersPattern = regexp.MustCompile(`^answers-(-?\d{1,18})-[0-9a-f]{24}$`)

// Answers keeps what services have answered in batches that may yet be replayed. A file has one frame, and
// is named after its batch and its questions, so the log need not list it. It is safe for concurrent use.
type Answers struct {
	store storage.Storage

	mu    sync.Mutex
	files map[string]messages.Time // those that this node has read or written
}

// NewAnswers returns the answers in s, or nil if s is.
func NewAnswers(s storage.Storage) *Answers {
	if s == nil {
		return nil
	}
	return &Answers{store: s, files: map[string]messages.Time{}}
}

// answersTime returns the batch of an answer file, and whether name is one.
func answersTime(name string) (messages.Time, bool) {
	match := answersPattern.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	t, _ := strconv.ParseInt(match[1], 10, 64) // the pattern admits only numbers that fit
	return messages.Time(t), true
}

func (a *Answers) file(t messages.Time, questions []byte) file {
	digest := sha256.Sum256(questions)
	name := fmt.Sprintf("answers-%d-%x", t, digest[:12])
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files[name] = t
	return file{a.store, name}
}

// Read returns the answers to some questions of batch t, or nil if none were stored.
func (a *Answers) Read(ctx context.Context, t messages.Time, questions []byte) ([]byte, error) {
	r, err := a.file(t, questions).read(ctx, 0, -1)
	if errors.Is(err, errMissing) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return r.answers()
}

func (r *reader) answers() ([]byte, error) {
	if err := r.header(answersMagic); err != nil {
		return nil, err
	}
	answers, err := r.frame()
	if err != nil {
		return nil, err
	}
	return answers, r.end()
}

// Write stores answers, unless another writer has been first. It reports whether they are now the stored ones.
func (a *Answers) Write(ctx context.Context, t messages.Time, questions, answers []byte) (bool, error) {
	f, content := a.file(t, questions), newBuilder(answersMagic)
	if err := content.addFrame(answers); err != nil {
		return false, fmt.Errorf("journal: cannot store the answers of one batch: %w", err)
	}
	err := f.store.Create(ctx, f.name, content.pieces...)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("journal: writing %v: %w", f, err)
	}
	return err == nil, nil
}

// Forget deletes this node's files of the batches up to t, which a durable manifest must cover. While there is a
// [Pin] it leaves them to a later call, as a savepoint could not tell that they are missing. What it cannot delete
// is found by the next claim.
func (a *Answers) Forget(ctx context.Context, t messages.Time) {
	var dead []string
	a.mu.Lock()
	for name, batch := range a.files {
		if batch <= t {
			dead = append(dead, name)
		}
	}
	a.mu.Unlock()
	if len(dead) == 0 {
		return
	}
	pins, err := a.store.List(ctx, pinPrefix)
	if len(pins) > 0 || err != nil {
		return
	}
	for _, name := range dead {
		_ = a.store.Delete(ctx, name)
		a.mu.Lock()
		delete(a.files, name)
		a.mu.Unlock()
	}
}

// pendingAnswers returns the answer files of the batches that r would replay.
func (r *Recovered) pendingAnswers(ctx context.Context) ([]string, error) {
	if len(r.Batches) == 0 {
		return nil, nil
	}
	names, err := list(ctx, r.store)
	return slices.DeleteFunc(names, func(name string) bool {
		t, ok := answersTime(name)
		return !ok || t <= r.Manifest.Time || t > r.Logged()
	}), err
}
