// Package placestest names empty locations on the servers of scripts/servers.
package placestest

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Kinds are the kinds of location.
var Kinds = []string{"directory", "s3", "hdfs"}

// Prepare points the AWS environment variables at the test server, and at nothing else.
func Prepare(t *testing.T) {
	for _, server := range []string{"MILLRACE_S3", "MILLRACE_HDFS"} {
		require.NotEmpty(t, os.Getenv(server), `run "scripts/servers start" and eval "$(scripts/servers env)"`)
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": os.Getenv("MILLRACE_S3"), "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": os.Getenv("MILLRACE_S3_KEY"), "AWS_SECRET_ACCESS_KEY": os.Getenv("MILLRACE_S3_SECRET"),
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_REQUEST_CHECKSUM_CALCULATION": "when_required", "AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required",
	} {
		t.Setenv(name, value)
	}
}

// New returns a location of the given kind that nothing has used.
func New(t *testing.T, kind string) string {
	switch kind {
	case "s3":
		return "s3://" + os.Getenv("MILLRACE_S3_BUCKET") + "/examples/" + rand.Text()
	case "hdfs":
		return "hdfs://" + os.Getenv("MILLRACE_HDFS") + "/examples/" + rand.Text()
	}
	return t.TempDir()
}
