package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace/millrace/dstream"
)

// Config says how to reach a registry.
type Config struct {
	// URL is the registry's address, such as http://host:8081.
	URL string
	// NoRegister has encoding use only schemas that their subject already has. By default it registers them.
	NoRegister bool
	// Patience is how long decoding waits for a registry that is down, by default 2 minutes. The batch
	// waits with it, and so does a stop. After that the job ends, and a restart runs the batch again.
	Patience time.Duration
	// Logger is told of such waits. By default it is slog.Default().
	Logger *slog.Logger
	// Options are the client's, for TLS, authentication and the like.
	Options []sr.ClientOpt
}

// Registry is a client of a schema registry. It is safe for concurrent use.
type Registry struct {
	cfg    Config
	client *sr.Client
}

// New checks the settings. It does not connect.
func New(cfg Config) (*Registry, error) {
	address, err := url.Parse(cfg.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("registry: URL is no HTTP address; give one such as http://host:8081") // it may have a password
	}
	if cfg.Patience < 0 {
		return nil, fmt.Errorf("registry: Patience is %v; give a positive time, or 0 for the default", cfg.Patience)
	}
	cfg.Patience, cfg.Logger = cmp.Or(cfg.Patience, 2*time.Minute), cmp.Or(cfg.Logger, slog.Default())
	client, err := sr.NewClient(slices.Concat([]sr.ClientOpt{sr.URLs(cfg.URL)}, cfg.Options)...)
	if err != nil {
		return nil, fmt.Errorf("registry: bad Options: %w", err)
	}
	return &Registry{cfg, client}, nil
}

// ErrRegistry marks a failure for which no record is to blame: the registry is down, or refuses the job.
var ErrRegistry = errors.New("the schema registry failed")

func failed(doing string, err error) error {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return fmt.Errorf("%w: %s: status %d: %w", ErrRegistry, doing, answer.StatusCode, err)
	}
	return fmt.Errorf("%w: %s: %w", ErrRegistry, doing, err)
}

// refused reports whether the same request would fail again.
func refused(err error) bool {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		status := answer.StatusCode
		return status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
	}
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch)
}

// judge marks the errors of a write that another try cannot mend.
func judge(err error) error {
	if errors.Is(err, ErrRegistry) && !refused(err) {
		return err
	}
	return dstream.Permanent(err)
}

// unknownID reports whether the registry itself, and not some other server, says that it lacks a schema.
func unknownID(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && answer.ErrorCode == sr.ErrSchemaNotFound.Code
}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// unknownTries gives a new schema a moment to reach each server of the registry.
	unknownTries = 3
)

// writer is a schema that data was written with.
type writer struct {
	sr.Schema
	needs []string // the texts of the schemas that it refers to, each after those that it needs itself
}

// await returns the schema with an id, and outlasts an outage of up to Patience.
func (r *Registry) await(id int) (writer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), r.cfg.Patience)
	defer cancel()
	for tries, pause := 1, firstPause; ; tries, pause = tries+1, min(2*pause, longestPause) {
		w, err := r.fetch(ctx, id)
		switch {
		case err == nil:
			return w, nil
		case unknownID(err):
			if tries >= unknownTries {
				return w, fmt.Errorf("the registry has no schema %d", id)
			}
		case refused(err):
			return w, failed(fmt.Sprint("fetching schema ", id), err)
		default:
			r.cfg.Logger.Warn("waiting for the schema registry", "schema", id, "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return w, failed(fmt.Sprintf("fetching schema %d, for the Patience of %v", id, r.cfg.Patience), err)
		}
	}
}

func (r *Registry) fetch(ctx context.Context, id int) (w writer, err error) {
	w.Schema, err = r.client.SchemaByID(ctx, id)
	if err != nil || w.Type != sr.TypeAvro { // Protobuf is decoded by the program's own descriptors
		return w, err
	}
	err = r.gather(ctx, &w, w.References, map[sr.SchemaReference]bool{})
	return w, err
}

func (r *Registry) gather(ctx context.Context, w *writer, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		needed, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return fmt.Errorf("it refers to version %d of subject %q: %w", reference.Version, reference.Subject, err)
		}
		if err := r.gather(ctx, w, needed.References, seen); err != nil {
			return err
		}
		w.needs = append(w.needs, needed.Schema.Schema)
	}
	return nil
}

// enrol returns a subject's entry for a schema, or its latest if the schema has no text.
func (r *Registry) enrol(ctx context.Context, subject string, schema sr.Schema) (entry sr.SubjectSchema, err error) {
	const latest, anyID = -1, -1
	doing := "looking up the schema in"
	switch {
	case schema.Schema == "":
		entry, err = r.client.SchemaByVersion(ctx, subject, latest)
	case r.cfg.NoRegister:
		entry, err = r.client.LookupSchema(ctx, subject, schema)
	default:
		doing, entry.Schema = "registering the schema in", schema
		entry.ID, err = r.client.RegisterSchema(ctx, subject, schema, anyID, latest)
	}
	if err != nil {
		return entry, failed(fmt.Sprintf("%s subject %q", doing, subject), err)
	}
	return entry, nil
}
