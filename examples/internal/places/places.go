// Package places opens the locations that the examples take: a directory, s3://BUCKET/PREFIX or
// hdfs://[USER@]NAMENODE:PORT/PATH.
//
// S3 is reached as the AWS environment variables say. The user of HDFS is by default HADOOP_USER_NAME,
// or else USER, or else "millrace".
package places

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	hadoop "github.com/colinmarc/hdfs/v2"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/hdfs"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/s3"
)

// Location can hold a lake's files or a job's checkpoint.
type Location struct {
	Place      lake.Place
	Checkpoint dstream.Option
}

// Open returns the location that a flag names. Its client lasts as long as the process.
func Open(ctx context.Context, name string) (Location, error) {
	scheme, rest, isURL := strings.Cut(name, "://")
	switch {
	case !isURL:
		return Location{lake.Dir(name), dstream.WithCheckpoint(name)}, nil
	case scheme == "s3":
		return openS3(ctx, rest)
	case scheme == "hdfs":
		return openHDFS(name)
	}
	return Location{}, fmt.Errorf("%s is a URL of the scheme %q; use a directory, s3://bucket/prefix or hdfs://namenode:port/path", name, scheme)
}

func openS3(ctx context.Context, path string) (Location, error) {
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return Location{}, err
	}
	cfg := s3.Config{Client: awss3.NewFromConfig(settings, func(o *awss3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })}
	cfg.Bucket, cfg.Prefix, _ = strings.Cut(path, "/")
	return Location{s3.NewPlace(cfg), dstream.WithStorage(s3.New(cfg))}, nil
}

func openHDFS(name string) (Location, error) {
	parsed, err := url.Parse(name)
	if err != nil || parsed.Hostname() == "" {
		return Location{}, fmt.Errorf("%s has no name node; use hdfs://namenode:port/path", name)
	}
	client, err := hadoop.NewClient(hadoop.ClientOptions{
		Addresses:           []string{net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "8020"))},
		User:                cmp.Or(parsed.User.Username(), os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"), "millrace"),
		NamenodeReadTimeout: 30 * time.Second, NamenodeWriteTimeout: 30 * time.Second,
	})
	if err != nil {
		return Location{}, fmt.Errorf("reaching %s: %w", name, err)
	}
	cfg := hdfs.Config{Client: client, Dir: cmp.Or(parsed.Path, "/")}
	return Location{hdfs.NewPlace(cfg), dstream.WithStorage(hdfs.New(cfg))}, nil
}

// Contains reports whether a reader of the location outer would meet the files of inner.
func Contains(outer, inner string) bool {
	rest, within := strings.CutPrefix(absolute(inner), absolute(outer))
	return within && !strings.Contains("/"+rest, "/.") && !strings.Contains("/"+rest, "/_")
}

// absolute returns a location's full name, with one slash at its end.
func absolute(name string) string {
	full, err := filepath.Abs(name)
	if err != nil || strings.Contains(name, "://") {
		full = name
	}
	return strings.TrimSuffix(filepath.ToSlash(full), "/") + "/"
}
