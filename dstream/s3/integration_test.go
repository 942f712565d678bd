//go:build integration

package s3_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/s3"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/storagetest"
)

func realStorage(t *testing.T, bucket, secret string) *s3.Storage {
	endpoint := os.Getenv("MILLRACE_S3")
	require.NotEmpty(t, endpoint, `run "scripts/servers start s3" and eval "$(scripts/servers env)"`)
	return s3.New(s3.Config{Client: newClient(endpoint, os.Getenv("MILLRACE_S3_KEY"), secret), Bucket: bucket, Prefix: "s3test/" + rand.Text(), Logger: quiet})
}

func freshStorage(t *testing.T) *s3.Storage {
	return realStorage(t, os.Getenv("MILLRACE_S3_BUCKET"), os.Getenv("MILLRACE_S3_SECRET"))
}

func TestIntegrationContract(t *testing.T) {
	storagetest.Run(t, func() storage.Storage { return freshStorage(t) })
}

func TestIntegrationWrongSettingsAreNamed(t *testing.T) {
	_, err := realStorage(t, "absent", os.Getenv("MILLRACE_S3_SECRET")).List(t.Context(), "")
	require.ErrorContains(t, err, "NoSuchBucket")
	_, err = realStorage(t, os.Getenv("MILLRACE_S3_BUCKET"), "wrong").List(t.Context(), "")
	require.ErrorContains(t, err, "SignatureDoesNotMatch")
}

func TestIntegrationJobOutlastsCrashesAndAnOutage(t *testing.T) {
	servers := func(command string) {
		out, err := exec.Command(os.Getenv("MILLRACE_SERVERS"), command, "s3").CombinedOutput()
		assert.NoError(t, err, "%s", out)
	}
	var starting sync.WaitGroup
	defer starting.Wait()
	sumAcrossCrashes(t, freshStorage(t), func(round int) {
		if round == 3 {
			servers("stop")
			starting.Go(func() { servers("start") })
		}
	})
}
