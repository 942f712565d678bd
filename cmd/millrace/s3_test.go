//go:build integration

package main

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIntegrationCommandsTakeS3Places(t *testing.T) {
	require.NotEmpty(t, os.Getenv("MILLRACE_S3"), `run "scripts/servers start s3" and eval "$(scripts/servers env)"`)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": os.Getenv("MILLRACE_S3"), "AWS_ENDPOINT_URL_S3": os.Getenv("MILLRACE_S3"), "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": os.Getenv("MILLRACE_S3_KEY"), "AWS_SECRET_ACCESS_KEY": os.Getenv("MILLRACE_S3_SECRET"),
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
	} {
		t.Setenv(name, value)
	}
	bucket := "s3://" + os.Getenv("MILLRACE_S3_BUCKET") + "/commands/" + rand.Text()
	saved, restored, back := bucket+"/saved", bucket+"/restored", filepath.Join(t.TempDir(), "back")
	var out string
	for _, args := range [][]string{
		{"savepoint", crashed(t, "east"), saved}, {"verify", saved}, {"restore", saved, restored}, {"inspect", restored},
		{"put", restored, "totals", "a", `{"State":{"Count":9}}`}, {"savepoint", restored, back}, {"get", back, "totals", "a"},
	} {
		var status int
		var errs string
		status, out, errs = millrace(t, args...)
		require.Zero(t, status, "%q: %s", args, errs)
	}
	assert.Contains(t, out, `{"Count":9}`)
}
