package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Cargo is records that cross the network.
type Cargo struct {
	Type *raw.Type
	Key  *table.Key // set if they are pairs that are dealt by key
}

// column is a part of each record that is sent by itself.
type column struct {
	*codec.Coder
	offset uintptr
}

// columns sends the keys of pairs apart from their values, which keeps both on the codec's fast paths.
func (c Cargo) columns() ([]column, error) {
	if c.Key == nil {
		coder, err := codec.Of(c.Type)
		return []column{{coder, 0}}, err
	}
	if c.Key.Err != nil {
		return nil, c.Key.Err
	}
	value := c.Type.Field("Value")
	keys, keyErr := codec.Of(c.Key.Type)
	values, valueErr := codec.Of(value.Type)
	return []column{{keys, 0}, {values, value.Offset}}, errors.Join(keyErr, valueErr)
}

// Check returns why the records cannot cross the network, or nil.
func (c Cargo) Check() error {
	_, err := c.columns()
	return err
}

// parcel is what one partition sends to one of the next stage.
type parcel struct {
	From, To int
	Columns  [][]byte
	Ranks    []rank
	Origins  []originRun
}

// round names an exchange, so that nodes that are out of step do not take each other's records for their own.
type round struct {
	Batch int64
	Stage int // counts the batch's exchanges
}

// shipment is all that one node sends another in a round.
type shipment struct {
	Round   round
	Parcels []parcel
}

// BeginBatch says that the exchanges and buffers which follow belong to a batch.
func (e *Env) BeginBatch(time int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.round = round{Batch: time}
	e.Room.beginBatch()
}

func (e *Env) nextRound() round {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.round.Stage++
	return e.round
}

var errOutOfStep = errors.New("another node is at another stage; Transform must build the same lineage on all")

// transfer moves the cells of a shuffle that lie between two nodes. cells[from][to] is what partition
// from, at senders[from], has for partition to, at receivers[to].
func transfer(ctx context.Context, op *Op, env *Env, cargo Cargo, senders, receivers []int, cells [][]Buffer) error {
	if env.Exchange == nil {
		return nil
	}
	columns, err := cargo.columns()
	if err != nil {
		return op.Errorf("it cannot send its records to another node: %w", err)
	}
	if err := env.Room.reserve(travelling(env, receivers, cells)); err != nil {
		return op.Errorf("it sends a batch's records to other nodes at once: %w", err)
	}
	packed := make([][]parcel, len(senders))
	err = env.Each(ctx, op, senders, func(_ *Task, from int) error {
		for to, home := range receivers {
			if cell := &cells[from][to]; !env.Here(home) && cell.Len() > 0 {
				data, err := pack(cell, columns)
				if err != nil {
					return op.Errorf("%w", err)
				}
				packed[from] = append(packed[from], parcel{from, to, data, cell.ranks, cell.origins()})
				*cell = Buffer{typ: cell.typ}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	out := make([][]parcel, env.Hosts())
	for _, parcels := range packed {
		for _, p := range parcels {
			node := env.host(receivers[p.To])
			out[node] = append(out[node], p)
		}
	}
	in, err := swapParcels(ctx, op, env, out)
	if err != nil {
		return err
	}
	homes := make([]int, len(in))
	for i, p := range in {
		if uint(p.From) >= uint(len(senders)) || uint(p.To) >= uint(len(receivers)) || len(p.Columns) != len(columns) {
			return op.Errorf("%w", errOutOfStep)
		}
		homes[i] = env.Self()
	}
	return env.Each(ctx, op, homes, func(_ *Task, i int) error {
		if err := unpack(in[i], columns, &cells[in[i].From][in[i].To]); err != nil {
			return op.Errorf("records from another node: %w", err)
		}
		return nil
	})
}

// travelling estimates the memory that a transfer takes: its parcels, its shipments, and as much that arrives.
func travelling(env *Env, receivers []int, cells [][]Buffer) (size int64) {
	for _, row := range cells {
		for to, home := range receivers {
			if !env.Here(home) {
				size += 3 * row[to].loadedSize()
			}
		}
	}
	return size
}

func pack(cell *Buffer, columns []column) (data [][]byte, err error) {
	for _, c := range columns {
		encoded := codec.AppendArrayHead(nil, cell.Len())
		err := cell.each(func(_ Origin, records raw.Slice) (err error) {
			encoded, err = c.Append(encoded, cell.typ.Column(records, c.offset))
			return err
		})
		if err != nil {
			return nil, err
		}
		data = append(data, encoded)
	}
	return data, nil
}

func unpack(p parcel, columns []column, cell *Buffer) error {
	for i, c := range columns {
		err := c.DecodeColumn(p.Columns[i], func(n int) raw.Column {
			if i == 0 {
				cell.Keep(Origin{}, cell.typ.Make(n))
			}
			return cell.typ.Column(cell.tail, c.offset)
		})
		if err != nil {
			return err
		}
	}
	if p.Ranks != nil && len(p.Ranks) != cell.Len() {
		return fmt.Errorf("%d ranks for %d records", len(p.Ranks), cell.Len())
	}
	cell.ranks = p.Ranks
	return cell.setOrigins(p.Origins)
}

func swapParcels(ctx context.Context, op *Op, env *Env, out [][]parcel) (in []parcel, err error) {
	c, err := codec.For[shipment]()
	if err != nil {
		return nil, err
	}
	now, data := env.nextRound(), make([][]byte, len(out))
	for node, parcels := range out {
		if data[node], err = c.Append(nil, &shipment{now, parcels}); err != nil {
			return nil, err
		}
	}
	if data, err = env.Exchange.Swap(ctx, data); err != nil {
		return nil, err
	}
	for node := range data {
		if node == env.Self() {
			continue
		}
		var got shipment
		if err := c.Decode(data[node], &got); err != nil {
			return nil, fmt.Errorf("records from node %d: %w", node, err)
		}
		if got.Round != now {
			return nil, op.Errorf("%w", errOutOfStep)
		}
		in = append(in, got.Parcels...)
	}
	return in, nil
}
