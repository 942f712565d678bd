// Package s3 keeps a job's log and checkpoints in Amazon S3 or a compatible store, for a cluster or
// for a machine with no lasting disk. It also keeps the files of package lake there: see [NewPlace].
//
// Begin with [New], and pass the result to dstream.WithStorage. The store must have strongly
// consistent reads and listings, and must honour If-None-Match on PUT, which is checked. While it is
// down or stalled, calls wait and try again, so the job pauses and then goes on by itself.
//
// A bucket with versioning needs a lifecycle rule that expires noncurrent versions and delete markers,
// or it keeps all that the job deletes. For a compatible store that does not know the client's upload
// checksums, set the client's RequestChecksumCalculation and ResponseChecksumValidation to "when required".
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	defaultTimeout = 10 * time.Second
	// maxObject is the most that S3 takes in one PUT.
	maxObject = 5 << 30
	// probeName is an empty object that shows whether the store refuses to overwrite.
	probeName = ".if-none-match"
)

// Config says where a [Storage] keeps its objects. A mistake in it is reported by the job's Start.
type Config struct {
	// Client has the endpoint, the credentials and the settings for TLS. It needs the rights to get,
	// put, delete and list.
	Client *s3.Client
	// Bucket must exist.
	Bucket string
	// Prefix is a folder in the bucket, by default its root. Give each job one of its own.
	Prefix string
	// Timeout is how long a request may take, by default 10 seconds, to which a second is added for
	// each 256 KiB that it carries. At the limit the request is dropped and made again.
	Timeout time.Duration
	// Logger gets each failed request that will be made again. By default it is slog.Default.
	Logger *slog.Logger
}

// Storage is a dstream.Storage under one prefix of a bucket. It is safe for concurrent use.
type Storage struct {
	client  *s3.Client
	bucket  string
	prefix  string // empty, or ends in a slash
	timeout time.Duration
	logger  *slog.Logger

	reached     atomic.Bool // a request has succeeded, so the address and the keys are right
	conditional atomic.Bool // the store was seen to honour If-None-Match
}

// New returns the storage that cfg describes. It makes no request.
func New(cfg Config) *Storage {
	prefix := strings.Trim(cfg.Prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	return &Storage{
		client: cfg.Client, bucket: cfg.Bucket, prefix: prefix,
		timeout: cmp.Or(cfg.Timeout, defaultTimeout), logger: cmp.Or(cfg.Logger, slog.Default()),
	}
}

func (s *Storage) validate() error {
	switch {
	case s.client == nil:
		return errors.New("the Client is nil")
	case s.bucket == "":
		return errors.New("the name in Bucket is empty")
	case s.timeout < 0:
		return fmt.Errorf("the Timeout is %v; use a positive duration", s.timeout)
	}
	return nil
}

// String returns the location, as in s3://bucket/prefix.
func (s *Storage) String() string { return strings.TrimSuffix(s.url(""), "/") }

func (s *Storage) url(name string) string { return "s3://" + s.bucket + "/" + s.prefix + name }

// Get returns length bytes from offset, fewer if the object ends first, or fs.ErrNotExist.
// A negative length reads to the end.
func (s *Storage) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	input := &s3.GetObjectInput{Bucket: &s.bucket, Key: new(s.prefix + name), Range: byteRange(offset, length)}
	err = s.do(ctx, "reading", name, func(ctx context.Context, expect func(int64)) error {
		// The client would log each ranged read, as those have no checksum. The log has its own.
		out, err := s.client.GetObject(ctx, input, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
		switch {
		case code(err) == "NoSuchKey":
			return fs.ErrNotExist
		case status(err) == http.StatusRequestedRangeNotSatisfiable:
			data = nil
			return nil
		case err != nil:
			return err
		}
		defer out.Body.Close()
		expect(aws.ToInt64(out.ContentLength))
		data, err = io.ReadAll(out.Body)
		if err != nil {
			return fmt.Errorf("%w: %w", errCutOff, err)
		}
		if out.ContentRange == nil { // HTTP lets a server answer with the whole object
			data = data[min(offset, int64(len(data))):]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if length >= 0 {
		data = data[:min(length, int64(len(data)))]
	}
	return data, nil
}

// byteRange returns the Range header, if one is needed. HTTP has no empty range, so that is one byte.
func byteRange(offset, length int64) *string {
	switch {
	case length >= 0 && length < math.MaxInt64-offset:
		return new(fmt.Sprintf("bytes=%d-%d", offset, offset+max(length, 1)-1))
	case offset > 0:
		return new(fmt.Sprintf("bytes=%d-", offset))
	}
	return nil
}

// Put stores the concatenation of data, replacing any object of that name. It refuses more than 5 GiB.
func (s *Storage) Put(ctx context.Context, name string, data ...[]byte) error {
	return s.put(ctx, name, data, nil)
}

// Create is like Put, but fails with fs.ErrExist if the object exists. It can also fail so if its own
// first request took effect and the answer was lost.
func (s *Storage) Create(ctx context.Context, name string, data ...[]byte) error {
	if err := s.checkConditional(ctx); err != nil {
		return err
	}
	return s.put(ctx, name, data, new("*"))
}

// checkConditional refuses a store that ignores If-None-Match. The probe is left in place, as
// deleting it could let another process's second try succeed.
func (s *Storage) checkConditional(ctx context.Context) error {
	if s.conditional.Load() {
		return nil
	}
	for range 2 {
		err := s.put(ctx, probeName, nil, new("*"))
		if errors.Is(err, fs.ErrExist) {
			s.conditional.Store(true)
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("s3: the store of %v ignores If-None-Match, so two processes could both write the checkpoint; "+
		"use a store, or a release of it, that has conditional writes", s)
}

func (s *Storage) put(ctx context.Context, name string, data [][]byte, ifNoneMatch *string) error {
	var size int64
	for _, piece := range data {
		size += int64(len(piece))
	}
	if size > maxObject {
		return fmt.Errorf("s3: %s would have %d bytes, and one request carries at most 5 GiB", s.url(name), size)
	}
	// A copy, since the transport may still read the body after a request that was dropped.
	body := bytes.Join(data, nil)
	return s.do(ctx, "writing", name, func(ctx context.Context, expect func(int64)) error {
		expect(size)
		_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &s.bucket, Key: new(s.prefix + name), Body: bytes.NewReader(body), IfNoneMatch: ifNoneMatch,
		})
		if status(err) == http.StatusPreconditionFailed {
			return fs.ErrExist
		}
		return err
	})
}

// List returns the sorted names that start with prefix. It leaves out subfolders, and names that
// start with a dot.
func (s *Storage) List(ctx context.Context, prefix string) (names []string, err error) {
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{
		Bucket: &s.bucket, Prefix: new(s.prefix + prefix), Delimiter: new("/"),
	})
	for pages.HasMorePages() {
		var page *s3.ListObjectsV2Output
		if err := s.do(ctx, "listing", prefix, func(ctx context.Context, _ func(int64)) (err error) {
			page, err = pages.NextPage(ctx)
			return err
		}); err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if name := strings.TrimPrefix(aws.ToString(object.Key), s.prefix); name != "" && name[0] != '.' {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names) // directory buckets list in no order
	return names, nil
}

// Delete removes an object if it exists.
func (s *Storage) Delete(ctx context.Context, name string) error {
	return s.do(ctx, "deleting", name, func(ctx context.Context, _ func(int64)) error {
		_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new(s.prefix + name)})
		if code(err) == "NoSuchKey" {
			return nil
		}
		return err
	})
}
