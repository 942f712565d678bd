package hdfs_test

import (
	"testing"

	client "github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/hdfs"
)

func TestMistakesAreNamed(t *testing.T) {
	require.ErrorContains(t, hdfs.NewPlace(hdfs.Config{Dir: "/a"}).Validate(), "Client is nil")
	_, err := hdfs.New(hdfs.Config{Client: new(client.Client), Dir: "a"}).List(t.Context(), "")
	require.ErrorContains(t, err, "absolute path")
}
