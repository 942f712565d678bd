package memstore

import (
	"context"
	"strings"
	"time"
)

// Place is a link that is a lake.Place.
type Place struct{ Link }

// Move copies a file and then deletes it, as S3 does, so a fault between the two leaves it both names.
func (p Place) Move(ctx context.Context, from, to string) error {
	err := p.Around(ctx, Call{"Copy", to}, func() error {
		data, err := p.Store.Get(ctx, from, 0, -1)
		if err != nil {
			return err
		}
		return p.Store.Put(ctx, to, data)
	})
	if err != nil {
		return err
	}
	return p.Delete(ctx, from)
}

// Walk visits the files in folder and below it that are not hidden.
func (p Place) Walk(ctx context.Context, folder string, visit func(name string, size int64, modified time.Time)) error {
	if folder != "" {
		folder += "/"
	}
	names, err := p.List(ctx, folder)
	for _, name := range names {
		p.Store.mu.Lock()
		file, exists := p.Store.objects[name]
		p.Store.mu.Unlock()
		below := "/" + strings.TrimPrefix(name, folder)
		if exists && !strings.Contains(below, "/.") && !strings.Contains(below, "/_") {
			visit(name, int64(len(file.data)), file.written)
		}
	}
	return err
}
