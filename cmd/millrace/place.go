package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/dstream/s3"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
)

// open returns the storage at a place that has to exist.
func open(ctx context.Context, place string) (storage.Storage, error) {
	if !strings.Contains(place, "://") {
		if _, err := os.Stat(place); err != nil {
			return nil, err
		}
	}
	return openOrMake(ctx, place)
}

// openOrMake returns the storage at a place, which its first write makes if need be.
func openOrMake(ctx context.Context, place string) (storage.Storage, error) {
	scheme, path, isURL := strings.Cut(place, "://")
	if isURL {
		return openBucket(ctx, place, scheme, path)
	}
	info, err := os.Stat(place)
	switch {
	case place == "":
		return nil, usageError{errors.New("a directory's name is empty")}
	case err == nil && !info.IsDir():
		return nil, fmt.Errorf("%s is a file; give a directory", place)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	return storage.Dir(vfs.OS, place), nil
}

func openBucket(ctx context.Context, place, scheme, path string) (storage.Storage, error) {
	bucket, prefix, _ := strings.Cut(path, "/")
	if !strings.EqualFold(scheme, "s3") || bucket == "" || strings.ContainsAny(bucket, ":@") {
		return nil, fmt.Errorf("%s is not a directory or s3://BUCKET/PREFIX; keys and the endpoint come from the AWS settings", place)
	}
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	client := awss3.NewFromConfig(settings, func(o *awss3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
	return s3.New(s3.Config{Client: client, Bucket: bucket, Prefix: prefix}), nil
}
