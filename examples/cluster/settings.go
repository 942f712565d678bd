package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/s3"
)

// openCheckpoint returns the option for a directory, or for s3://bucket/prefix.
func openCheckpoint(ctx context.Context, location string) (dstream.Option, error) {
	scheme, path, isURL := strings.Cut(location, "://")
	if !isURL {
		return dstream.WithCheckpoint(location), nil
	}
	if scheme != "s3" {
		return nil, fmt.Errorf("-checkpoint is a URL of the scheme %q; use a directory, or s3://bucket/prefix", scheme)
	}
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	client := awss3.NewFromConfig(settings, func(o *awss3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
	bucket, prefix, _ := strings.Cut(path, "/")
	return dstream.WithStorage(s3.New(s3.Config{Client: client, Bucket: bucket, Prefix: prefix})), nil
}

// loadTLS returns the settings that the files in dir make, or nil without a dir.
func loadTLS(dir string) (*tls.Config, error) {
	if dir == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	if err != nil {
		return nil, fmt.Errorf("-tls: %w", err)
	}
	authority, err := os.ReadFile(filepath.Join(dir, "ca.pem"))
	if err != nil {
		return nil, fmt.Errorf("-tls: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("-tls: ca.pem in %s holds no certificate", dir)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots}, nil
}
