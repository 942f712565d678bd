package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Question looks keys up in the partitions that own them, for records that stay where they are.
type Question struct {
	Op     *Op
	Key    *table.Key
	Answer *raw.Type
	// Reply fills in the answers, which are zero, for keys that belong to partition p.
	Reply func(p int, keys raw.Column, answers raw.Slice)
}

// Ask takes the keys of each partition at homes, and returns their answers in the same order.
// All nodes call it together.
func (q Question) Ask(ctx context.Context, env *Env, homes []int, keys []raw.Slice) ([]raw.Slice, error) {
	owners := env.Spread(env.Parts())
	asked, replies := newCells(q.Key.Type, len(homes), len(owners)), newCells(q.Answer, len(owners), len(homes))
	ownerOf := make([][]int32, len(homes))
	err := env.Each(ctx, q.Op, homes, func(_ *Task, p int) error {
		ownerOf[p] = make([]int32, keys[p].Len)
		for i := range keys[p].Len {
			key := q.Key.At(keys[p], i)
			owner := q.Key.Partition(key, len(owners))
			ownerOf[p][i] = int32(owner)
			q.Key.Move(asked[p][owner].Add(), key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := transfer(ctx, q.Op, env, Cargo{Type: q.Key.Type}, homes, owners, asked); err != nil {
		return nil, err
	}
	err = env.Each(ctx, q.Op, owners, func(_ *Task, owner int) error {
		for p := range homes {
			wanted := asked[p][owner].Slice()
			answers := q.Answer.Make(wanted.Len)
			q.Reply(owner, q.Key.Column(wanted, 0), answers)
			replies[owner][p].Keep(Origin{}, answers)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := transfer(ctx, q.Op, env, Cargo{Type: q.Answer}, owners, homes, replies); err != nil {
		return nil, err
	}
	answers := make([]raw.Slice, len(homes))
	return answers, env.Each(ctx, q.Op, homes, func(_ *Task, p int) error {
		from, used := make([]raw.Slice, len(owners)), make([]int, len(owners))
		for owner := range owners {
			from[owner] = replies[owner][p].Slice()
		}
		answers[p] = q.Answer.Make(keys[p].Len)
		for i, owner := range ownerOf[p] {
			q.Answer.Move(q.Answer.At(answers[p], i), q.Answer.At(from[owner], used[owner]))
			used[owner]++
		}
		return nil
	})
}

// AskHere is Ask for one task, in a process that has every partition.
func (q Question) AskHere(env *Env, keys raw.Slice) raw.Slice {
	wanted, places := make([]raw.Slice, env.Parts()), make([][]int, env.Parts())
	for i := range keys.Len {
		key := q.Key.At(keys, i)
		owner := q.Key.Partition(key, len(wanted))
		q.Key.Move(q.Key.Push(&wanted[owner]), key)
		places[owner] = append(places[owner], i)
	}
	answers := q.Answer.Make(keys.Len)
	env.replying.Lock()
	defer env.replying.Unlock()
	for owner, own := range wanted {
		if own.Len == 0 {
			continue
		}
		replies := q.Answer.Make(own.Len)
		q.Reply(owner, q.Key.Column(own, 0), replies)
		for i, place := range places[owner] {
			q.Answer.Move(q.Answer.At(answers, place), q.Answer.At(replies, i))
		}
	}
	return answers
}

func newCells(typ *raw.Type, senders, receivers int) [][]Buffer {
	cells := make([][]Buffer, senders)
	for from := range cells {
		cells[from] = NewBuffers(typ, receivers)
	}
	return cells
}

// After returns d with one more step of preparation, which runs once, after d's own.
func After(d *Data, step func(context.Context) error) *Data {
	out := Narrow(d, d.Type, d.scan)
	out.prepare = Once(func(ctx context.Context) error {
		if err := d.prepare(ctx); err != nil {
			return err
		}
		return step(ctx)
	})
	return out
}
