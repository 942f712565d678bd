package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/dstream"
)

// Recover refuses a checkpoint that does not belong here, and deletes what crashes have left.
func (s *store) Recover(ctx context.Context, turn dstream.Turn, tickets []ticket) error {
	needed := map[string]bool{}
	for _, t := range tickets {
		if err := s.check(t); err != nil {
			return dstream.Permanent(err)
		}
		needed[t.Segment] = true
		for _, m := range t.Files {
			needed[m.From] = true
		}
	}
	if err := s.claim(ctx, turn, tickets); err != nil {
		return err
	}
	var strays []string
	err := s.place.Walk(ctx, stagingFolder(turn), func(name string, _ int64, _ time.Time) {
		// A later epoch's files are those of a successor to this leader.
		digits, _, _ := strings.Cut(path.Base(name), ".")
		epoch, err := strconv.ParseInt(digits, 10, 64)
		if err == nil && epoch <= turn.Epoch && !needed[name] {
			strays = append(strays, name)
		}
	})
	if err != nil {
		return err
	}
	return each(ctx, strays, s.place.Delete)
}

func (s *store) check(t ticket) error {
	if t.Version > version {
		return fmt.Errorf("%w: the open files have format version %d, and this release reads up to %d; use a later release", dstream.ErrNewerFormat, t.Version, version)
	}
	if t.Segment != "" && t.Layout != s.assembler.Layout() {
		return fmt.Errorf("%w: the open files hold %s, and the format is now %s; run the program as it was and stop it cleanly, which finishes them",
			dstream.ErrIncompatible, t.Layout, s.assembler.Layout())
	}
	return nil
}

// replace makes a file appear whole.
func (s *store) replace(ctx context.Context, turn dstream.Turn, name string, data []byte) error {
	draft := stagedName(turn, "draft")
	if err := s.put(ctx, draft, data); err != nil {
		return err
	}
	err := s.place.Move(ctx, draft, name)
	if errors.Is(err, fs.ErrNotExist) { // an answer was lost, or a successor has tidied up: worth another try
		return fmt.Errorf("%s went while it was being renamed", locate(s.place, draft))
	}
	return err
}

// Commit moves the files into place, and only then marks partitions and deletes segments. A move uses up
// its staged file, so nothing appears twice even if readers take finished files away.
func (s *store) Commit(ctx context.Context, turn dstream.Turn, tickets []ticket) error {
	var all ticket
	for _, t := range tickets {
		all.Files, all.Spent, all.Complete = append(all.Files, t.Files...), append(all.Spent, t.Spent...), append(all.Complete, t.Complete...)
	}
	if err := s.advance(ctx, turn); err != nil {
		return err
	}
	err := each(ctx, all.Files, func(ctx context.Context, m move) error { return s.publish(ctx, turn, m) })
	if err != nil {
		return err
	}
	slices.Sort(all.Complete)
	err = each(ctx, slices.Compact(all.Complete), func(ctx context.Context, folder string) error {
		return s.replace(ctx, turn, folder+"_SUCCESS", nil)
	})
	if err != nil {
		return err
	}
	return each(ctx, all.Spent, s.place.Delete)
}

func (s *store) publish(ctx context.Context, turn dstream.Turn, m move) error {
	err := s.place.Move(ctx, m.From, m.To)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if turn.Again {
		return nil
	}
	// The move's own first try may have taken effect.
	_, err = s.place.Get(ctx, m.To, 0, 1)
	if errors.Is(err, fs.ErrNotExist) {
		return dstream.Permanent(fmt.Errorf("%s was removed before it could become %s, so its rows are lost; leave _staging to the job, "+
			"and start it again to go on without them", locate(s.place, m.From), m.To))
	}
	return err
}

// each calls f for all items, several at a time.
func each[T any](ctx context.Context, items []T, f func(context.Context, T) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(mostRequests)
	for _, item := range items {
		calls.Go(func() error { return f(ctx, item) })
	}
	return calls.Wait()
}
