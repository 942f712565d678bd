// Package hdfs keeps a lake's files, or a job's log and checkpoints, in the Hadoop file system.
//
// Pass the result of [NewPlace] to package lake, and that of [New] to dstream.WithStorage. While HDFS
// is down or in safe mode, calls wait and try again, so the job pauses and then goes on by itself.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/millrace/millrace/internal/retry"
)

const (
	defaultTimeout = 30 * time.Second
	// slowestRate, in bytes a second, is what a transfer must reach so as not to count as stalled.
	slowestRate = 256 << 10
)

// Config says where files are kept. A mistake in it is reported by the job's Start.
type Config struct {
	// Client has the name nodes, the user and any Kerberos settings. Give it a NamenodeReadTimeout and
	// a NamenodeWriteTimeout, or a name node that hangs will hang the job. It stays yours to close.
	Client *hdfs.Client
	// Dir is an absolute path in HDFS. It is made when it is first written to. Give each job's
	// checkpoint one of its own.
	Dir string
	// Timeout is how long a transfer with a data node may take, by default 30 seconds, to which a second
	// is added for each 256 KiB. At the limit it is dropped and made again.
	Timeout time.Duration
	// Logger gets each failure that will be tried again. By default it is slog.Default.
	Logger *slog.Logger
}

// tree is what a [Place] and a [Storage] share.
type tree struct{ cfg Config }

func newTree(cfg Config) tree {
	cfg.Timeout, cfg.Logger = cmp.Or(cfg.Timeout, defaultTimeout), cmp.Or(cfg.Logger, slog.Default())
	return tree{cfg}
}

func (t tree) validate() error {
	switch {
	case t.cfg.Client == nil:
		return errors.New("hdfs: the Client is nil")
	case !path.IsAbs(t.cfg.Dir):
		return fmt.Errorf("hdfs: the Dir is %q; give an absolute path", t.cfg.Dir)
	case t.cfg.Timeout < 0:
		return fmt.Errorf("hdfs: the Timeout is %v; use a positive duration", t.cfg.Timeout)
	}
	return nil
}

func (t tree) path(name string) string { return path.Join(t.cfg.Dir, name) }
func (t tree) url(name string) string  { return "hdfs://" + t.path(name) }

// do calls try until it succeeds, it fails for a reason that cannot pass, or ctx ends.
func (t tree) do(ctx context.Context, verb, name string, try func() error) error {
	if err := t.validate(); err != nil {
		return retry.Permanent(err)
	}
	var backoff retry.Backoff
	for ctx.Err() == nil {
		err := t.fetchDefaults()
		if err == nil {
			err = try()
		}
		if err == nil {
			return nil
		}
		if !passes(err) {
			return retry.Permanent(fmt.Errorf("hdfs: %s %s: %w", verb, t.url(name), err))
		}
		delay := backoff.Next()
		t.cfg.Logger.Warn("will try HDFS again", "file", t.url(name), "error", err, "in", delay)
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
	return context.Cause(ctx)
}

// fetchingDefaults guards a client's copy of the server's defaults, which it fills at first use with no lock.
var fetchingDefaults sync.Mutex

// fetchDefaults has the client fill that copy, unless it has, so that concurrent calls only read it.
func (t tree) fetchDefaults() error {
	fetchingDefaults.Lock()
	defer fetchingDefaults.Unlock()
	_, err := t.cfg.Client.ServerDefaults()
	return err
}

// passes reports whether a later try may succeed.
func passes(err error) bool {
	for _, final := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid} {
		if errors.Is(err, final) {
			return false
		}
	}
	var remote hdfs.Error
	if !errors.As(err, &remote) {
		return true
	}
	switch name := remote.Exception(); name[strings.LastIndexAny(name, ".$")+1:] {
	case "ParentNotDirectoryException", "InvalidPathException", "PathComponentTooLongException", "AccessControlException":
		return false
	}
	return true
}

func (t tree) deadline(bytes int64) time.Time {
	return time.Now().Add(t.cfg.Timeout + time.Duration(bytes/slowestRate)*time.Second)
}

func (t tree) read(name string, offset, length int64) ([]byte, error) {
	file, err := t.cfg.Client.Open(t.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if left := max(file.Stat().Size()-offset, 0); length < 0 || length > left {
		length = left
	}
	data := make([]byte, length)
	if length == 0 {
		return data, nil
	}
	if err := file.SetDeadline(t.deadline(length)); err != nil {
		return nil, err
	}
	n, err := file.ReadAt(data, offset)
	if n == len(data) && errors.Is(err, io.EOF) {
		err = nil
	}
	return data, err
}

// write makes a file and its folders, in place of what an earlier try has left.
func (t tree) write(ctx context.Context, name string, data [][]byte) error {
	file, err := t.create(name)
	if err != nil {
		return err
	}
	var size int64
	for _, piece := range data {
		size += int64(len(piece))
	}
	err = file.SetDeadline(t.deadline(size))
	for _, piece := range data {
		if err == nil && len(piece) > 0 {
			_, err = file.Write(piece)
		}
	}
	if err == nil {
		err = file.Sync() // which has the data nodes write to their disks
	}
	// The name node may not yet have heard from the data nodes.
	closed, giveUp := file.Close(), t.deadline(0)
	for pause := time.Millisecond; hdfs.IsErrReplicating(closed) && ctx.Err() == nil && time.Now().Before(giveUp); pause = min(2*pause, time.Second) {
		time.Sleep(pause)
		closed = file.Close()
	}
	return cmp.Or(err, closed)
}

func (t tree) create(name string) (*hdfs.FileWriter, error) {
	file, err := t.cfg.Client.Create(t.path(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = t.cfg.Client.MkdirAll(t.path(path.Dir(name)), 0o755)
	case errors.Is(err, fs.ErrExist):
		err = t.cfg.Client.Remove(t.path(name))
	default:
		return file, err
	}
	if err != nil {
		return nil, err
	}
	return t.cfg.Client.Create(t.path(name))
}

func (t tree) remove(name string) error {
	if err := t.cfg.Client.RemoveAll(t.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
