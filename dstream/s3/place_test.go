//go:build integration

package s3_test

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/millrace/millrace/dstream/s3"
	"github.com/millrace/millrace/internal/testing/laketest"
)

func TestIntegrationPlace(t *testing.T) {
	client := newClient(os.Getenv("MILLRACE_S3"), os.Getenv("MILLRACE_S3_KEY"), os.Getenv("MILLRACE_S3_SECRET"))
	laketest.CheckPlace(t, s3.NewPlace(s3.Config{Client: client, Bucket: os.Getenv("MILLRACE_S3_BUCKET"), Prefix: "s3test/" + rand.Text()}))
}
