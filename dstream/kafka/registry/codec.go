package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"
)

// Codec turns a record's key or value into a T, and back. It is safe for concurrent use. It asks the
// registry once for each schema id that it reads, and once for each subject that it writes.
type Codec[T any] struct{ codec *codec }

// Decode returns the value of data. It is an error if data is nil, as a tombstone's value is. The error
// has [ErrRegistry] unless the data is to blame.
func (c *Codec[T]) Decode(data []byte) (value T, err error) {
	err = c.codec.decode(data, &value)
	return value, err
}

// Encode returns the data of a value, under the id that a subject has for the codec's schema. By custom
// the subject is the topic's name followed by "-value" or "-key".
func (c *Codec[T]) Encode(ctx context.Context, subject string, value T) ([]byte, error) {
	return c.codec.encode(ctx, subject, &value)
}

// format is Avro or Protobuf, for one Go type. Each value is a pointer to that type.
type format interface {
	// reader returns the decoder of what follows the id, in data that has the writer's schema.
	reader(writer) (func(data []byte, value any) error, error)
	// index returns what comes between the id and a value that is written under a schema, if anything.
	index(sr.Schema) ([]int, error)
	append(dst []byte, value any) ([]byte, error)
}

const (
	// mostCached bounds each cache, which bad data could fill with ids. A full one is emptied.
	mostCached = 4096
	// failureLasts is how long an id that could not be read is not asked for again.
	failureLasts = time.Minute
)

type codec struct {
	registry *Registry
	schema   sr.Schema // to write with
	format   format

	readers  cache[int, *reader]
	fetching singleflight.Group
	headers  cache[string, []byte] // by subject
}

// reader is a decoder for one schema id, or the reason why there is none.
type reader struct {
	decode  func(data []byte, value any) error
	err     error
	expires time.Time // of err
}

var wire sr.ConfluentHeader

func (c *codec) decode(data []byte, value any) error {
	if data == nil {
		return errors.New("registry: there is no data; check for a tombstone before decoding")
	}
	id, rest, err := wire.DecodeID(data)
	if err != nil {
		return fmt.Errorf("registry: the data begins with %.5q, and not with a zero byte and a schema id", data)
	}
	r, ok := c.readers.get(id)
	if !ok || r.err != nil && time.Now().After(r.expires) {
		r, err = c.load(id)
	}
	if err == nil {
		err = r.err
	}
	if err != nil {
		return fmt.Errorf("registry: %w", err)
	}
	if err := r.decode(rest, value); err != nil {
		return fmt.Errorf("registry: data of schema %d: %w", id, err)
	}
	return nil
}

func (c *codec) load(id int) (*reader, error) {
	loaded, err, _ := c.fetching.Do(strconv.Itoa(id), func() (any, error) {
		w, err := c.registry.await(id)
		if errors.Is(err, ErrRegistry) {
			return nil, err
		}
		r := &reader{err: err, expires: time.Now().Add(failureLasts)}
		if err == nil {
			r.decode, err = c.readerFor(w)
			if err != nil {
				r.err = fmt.Errorf("schema %d: %w", id, err)
			}
		}
		c.readers.put(id, r)
		return r, nil
	})
	r, _ := loaded.(*reader)
	return r, err
}

func (c *codec) readerFor(w writer) (func([]byte, any) error, error) {
	if err := c.check(w.Schema); err != nil {
		return nil, err
	}
	return c.format.reader(w)
}

// check refuses a schema of another format, and one whose values are changed on their way, as by encryption.
func (c *codec) check(schema sr.Schema) error {
	if schema.Type != c.schema.Type {
		return fmt.Errorf("it is %v, and the codec is for %v", schema.Type, c.schema.Type)
	}
	if schema.SchemaRuleSet == nil {
		return nil
	}
	for _, rule := range schema.SchemaRuleSet.DomainRules {
		if rule.Kind == sr.SchemaRuleKindTransform && !rule.Disabled {
			return fmt.Errorf("its rule %q transforms values, which is not supported", rule.Name)
		}
	}
	return nil
}

func (c *codec) encode(ctx context.Context, subject string, value any) ([]byte, error) {
	header, err := c.header(ctx, subject)
	if err != nil {
		return nil, fmt.Errorf("registry: %w", err)
	}
	const usualBytes = 64
	data, err := c.format.append(slices.Grow(slices.Clip(header), usualBytes), value)
	if err != nil {
		return nil, fmt.Errorf("registry: a value for subject %q: %w", subject, err)
	}
	return data, nil
}

func (c *codec) header(ctx context.Context, subject string) ([]byte, error) {
	if header, ok := c.headers.get(subject); ok {
		return header, nil
	}
	if subject == "" {
		return nil, errors.New(`the subject is empty; give one such as "TOPIC-value"`)
	}
	entry, err := c.registry.enrol(ctx, subject, c.schema)
	if err != nil {
		return nil, err
	}
	var index []int
	err = c.check(entry.Schema)
	if err == nil {
		index, err = c.format.index(entry.Schema)
	}
	if err != nil {
		return nil, fmt.Errorf("schema %d of subject %q: %w", entry.ID, subject, err)
	}
	header, err := wire.AppendEncode(nil, entry.ID, index)
	if err == nil {
		c.headers.put(subject, header)
	}
	return header, err
}

// cache is a bounded map that workers can read without contending.
type cache[K comparable, V any] struct {
	entries sync.Map
	size    atomic.Int64
}

func (c *cache[K, V]) get(key K) (V, bool) {
	entry, _ := c.entries.Load(key)
	value, ok := entry.(V)
	return value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	c.size.Add(1)
	if c.size.Load() > mostCached {
		c.entries.Clear()
		c.size.Store(1)
	}
	c.entries.Store(key, value)
}
