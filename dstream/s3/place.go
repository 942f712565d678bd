package s3

import (
	"context"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/internal/retry"
)

// Place is a lake.Place under one prefix of a bucket. It is safe for concurrent use. Like a [Storage] it
// waits while the store is down, and it needs no conditional writes.
type Place struct{ objects *Storage }

// NewPlace returns the place that cfg describes. It makes no request.
func NewPlace(cfg Config) *Place { return &Place{New(cfg)} }

// Validate reports a mistake in the Config.
func (p *Place) Validate() error { return p.objects.validate() }

// String returns the location, as in s3://bucket/prefix.
func (p *Place) String() string { return p.objects.String() }

// final marks an error as one that another try cannot mend, as all that can pass have been waited out.
func final(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return retry.Permanent(err)
}

// Get returns length bytes from offset, fewer if the object ends first, or fs.ErrNotExist.
// A negative length reads to the end.
func (p *Place) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	data, err := p.objects.Get(ctx, name, offset, length)
	return data, final(ctx, err)
}

// Put stores the concatenation of data. It refuses more than 5 GiB.
func (p *Place) Put(ctx context.Context, name string, data ...[]byte) error {
	return final(ctx, p.objects.Put(ctx, name, data...))
}

// Delete removes an object if it exists.
func (p *Place) Delete(ctx context.Context, name string) error {
	return final(ctx, p.objects.Delete(ctx, name))
}

// Move has the store copy an object, and then deletes it. No data passes through this process.
func (p *Place) Move(ctx context.Context, from, to string) error {
	s := p.objects
	source := strings.ReplaceAll((&url.URL{Path: s.bucket + "/" + s.prefix + from}).EscapedPath(), "+", "%2B")
	err := s.do(ctx, "moving", from, func(ctx context.Context, expect func(int64)) error {
		// Stores differ in how they refuse to copy what is missing, and the size says how long to wait.
		head, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: new(s.prefix + from)})
		if code(err) == "NotFound" || code(err) == "NoSuchKey" {
			return fs.ErrNotExist
		} else if err != nil {
			return err
		}
		expect(aws.ToInt64(head.ContentLength))
		_, err = s.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &s.bucket, Key: new(s.prefix + to), CopySource: &source})
		if code(err) == "NoSuchKey" {
			return fs.ErrNotExist
		}
		return err
	})
	if err != nil {
		return final(ctx, err)
	}
	return p.Delete(ctx, from)
}

// Walk visits the objects below folder, but for those with a part of their name there that starts with
// "." or "_". A folder that does not exist is an empty one.
func (p *Place) Walk(ctx context.Context, folder string, visit func(name string, size int64, modified time.Time)) error {
	s := p.objects
	if folder != "" {
		folder += "/"
	}
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(s.prefix + folder)})
	for pages.HasMorePages() {
		var page *s3.ListObjectsV2Output
		if err := s.do(ctx, "listing", folder, func(ctx context.Context, _ func(int64)) (err error) {
			page, err = pages.NextPage(ctx)
			return err
		}); err != nil {
			return final(ctx, err)
		}
		for _, object := range page.Contents {
			name := strings.TrimPrefix(aws.ToString(object.Key), s.prefix)
			below := "/" + strings.TrimPrefix(name, folder)
			if !strings.HasSuffix(below, "/") && !strings.Contains(below, "/.") && !strings.Contains(below, "/_") {
				visit(name, aws.ToInt64(object.Size), aws.ToTime(object.LastModified))
			}
		}
	}
	return nil
}
