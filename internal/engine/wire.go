package engine

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/keygroup"
)

// wire is the form in which records cross the network.
type wire[T any] struct {
	encode func([]T) ([][]byte, error)
	decode func([][]byte) ([]T, error)
}

// parcel is what one partition sends to one of the next stage.
type parcel struct {
	From, To int
	Columns  [][]byte
}

func plainWire[T any]() (wire[T], error) {
	c, err := codec.For[T]()
	return wire[T]{
		encode: func(records []T) ([][]byte, error) {
			data, err := c.AppendSlice(nil, records)
			return [][]byte{data}, err
		},
		decode: func(columns [][]byte) ([]T, error) {
			if len(columns) != 1 {
				return nil, fmt.Errorf("%d columns, not 1", len(columns))
			}
			return c.DecodeSlice(columns[0])
		},
	}, err
}

// pairWire sends keys and values as two columns, which keeps both on the codec's fast paths.
func pairWire[K comparable, V any]() (w wire[Pair[K, V]], err error) {
	if _, err := keygroup.For[K](); err != nil {
		return w, err
	}
	keyCodec, err := codec.For[K]()
	if err != nil {
		return w, err
	}
	valueCodec, err := codec.For[V]()
	w.encode = func(pairs []Pair[K, V]) (_ [][]byte, err error) {
		keys, values, columns := make([]K, len(pairs)), make([]V, len(pairs)), make([][]byte, 2)
		for i := range pairs {
			keys[i], values[i] = pairs[i].Key, pairs[i].Value
		}
		if columns[0], err = keyCodec.AppendSlice(nil, keys); err == nil {
			columns[1], err = valueCodec.AppendSlice(nil, values)
		}
		return columns, err
	}
	w.decode = func(columns [][]byte) ([]Pair[K, V], error) {
		if len(columns) != 2 {
			return nil, fmt.Errorf("%d columns, not 2", len(columns))
		}
		keys, err := keyCodec.DecodeSlice(columns[0])
		if err != nil {
			return nil, err
		}
		values, err := valueCodec.DecodeSlice(columns[1])
		if err != nil {
			return nil, err
		}
		if len(values) != len(keys) {
			return nil, fmt.Errorf("%d keys with %d values", len(keys), len(values))
		}
		pairs := make([]Pair[K, V], len(keys))
		for i := range pairs {
			pairs[i] = Pair[K, V]{Key: keys[i], Value: values[i]}
		}
		return pairs, nil
	}
	return w, err
}

// Sendable returns why records of type T cannot cross the network, or nil.
func Sendable[T any]() error {
	_, err := plainWire[T]()
	return err
}

// Shufflable returns why pairs cannot be shuffled across the network, or nil.
func Shufflable[K comparable, V any]() error {
	_, err := pairWire[K, V]()
	return err
}

// transfer moves the cells of a shuffle that lie between two nodes. Cell (from, to) is what
// partition from, at senders[from], has for partition to, at receivers[to]. The sender calls take,
// and the receiver put; both run on the workers.
func transfer[T any](ctx context.Context, op *Op, env *Env, form func() (wire[T], error), senders, receivers []int,
	take func(from, to int) []T, put func(from, to int, records []T),
) error {
	if env.Exchange == nil {
		return nil
	}
	w, err := form()
	if err != nil {
		return fmt.Errorf("%v cannot send its records to another node: %w", op, err)
	}
	packed := make([][]parcel, len(senders))
	err = env.Each(ctx, op, senders, func(_ *Task, from int) error {
		for to, home := range receivers {
			if home == env.Self() {
				continue
			}
			if records := take(from, to); len(records) > 0 {
				columns, err := w.encode(records)
				if err != nil {
					return fmt.Errorf("%v: %w", op, err)
				}
				packed[from] = append(packed[from], parcel{from, to, columns})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	out := make([][]parcel, env.Nodes())
	for _, parcels := range packed {
		for _, p := range parcels {
			out[receivers[p.To]] = append(out[receivers[p.To]], p)
		}
	}
	in, err := swapParcels(ctx, env, out)
	if err != nil {
		return err
	}
	homes := make([]int, len(in))
	for i, p := range in {
		if homes[i] = env.Self(); uint(p.From) >= uint(len(senders)) || uint(p.To) >= uint(len(receivers)) {
			return fmt.Errorf("%v: another node has other partitions; Transform must build the same lineage on all", op)
		}
	}
	return env.Each(ctx, op, homes, func(_ *Task, i int) error {
		records, err := w.decode(in[i].Columns)
		if err != nil {
			return fmt.Errorf("%v: records from another node: %w", op, err)
		}
		put(in[i].From, in[i].To, records)
		return nil
	})
}

func swapParcels(ctx context.Context, env *Env, out [][]parcel) (in []parcel, err error) {
	c, err := codec.For[parcel]()
	if err != nil {
		return nil, err
	}
	data := make([][]byte, len(out))
	for node, parcels := range out {
		if data[node], err = c.AppendSlice(nil, parcels); err != nil {
			return nil, err
		}
	}
	if data, err = env.Exchange.Swap(ctx, data); err != nil {
		return nil, err
	}
	for node := range data {
		if node != env.Self() {
			parcels, err := c.DecodeSlice(data[node])
			if err != nil {
				return nil, fmt.Errorf("records from node %d: %w", node, err)
			}
			in = append(in, parcels...)
		}
	}
	return in, nil
}
