package dstream

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/engine/headroom"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/worker"
)

// Option is a setting of [NewContext]. A bad value is reported by Start.
type Option func(*driver.Config)

func configure(interval time.Duration, options []Option) driver.Config {
	cfg := driver.Config{
		Interval: interval,
		Settings: worker.Settings{Workers: min(runtime.GOMAXPROCS(0), keygroup.Count), Memory: defaultBudget(), Retention: 1 << 30, Logger: slog.Default()},
	}
	for _, option := range options {
		option(&cfg)
	}
	if !cfg.SetRateControl {
		cfg.RateControl = cfg.Clock == nil
	}
	if cfg.Clock == nil {
		cfg.Clock, cfg.WallClock = actors.SystemClock(), true
	}
	demand(&cfg, interval > 0 && interval%time.Millisecond == 0,
		"the batch interval is %v; use a positive, whole number of milliseconds", interval)
	return cfg
}

// defaultBudget is 256 MiB where the process can hold that, with the garbage that comes with it.
func defaultBudget() int64 {
	_, limit := headroom.Read()
	return max(min(256<<20, limit/3), 1<<20)
}

// demand records a fault unless ok.
func demand(cfg *driver.Config, ok bool, format string, args ...any) {
	if !ok {
		cfg.Faults = append(cfg.Faults, fmt.Errorf("dstream: "+format, args...))
	}
}

// WithWorkers sets how many partitions are computed at a time, from 1 to 1024. The default is
// GOMAXPROCS. Sources take no worker.
func WithWorkers(n int) Option {
	return func(cfg *driver.Config) {
		demand(cfg, n >= 1 && n <= keygroup.Count, "WithWorkers(%d): use 1 to %d", n, keygroup.Count)
		cfg.Workers = n
	}
}

// WithMemory sets the byte budget for input that no batch has consumed yet, by default 256 MiB, or a
// third of the container's memory if that is less. At the limit sources wait, so without [WithSpill] a job
// reads at most this much per interval. A backlog in Kafka or in plain files stays there until a task needs
// it, and a batch may read up to eight budgets of that while the heap stays below half of one. A batch that
// makes more than about twice the budget in shuffles and caches writes the rest to a temporary file.
func WithMemory(bytes int64) Option {
	return func(cfg *driver.Config) {
		demand(cfg, bytes > 0, "WithMemory(%d): use a positive number of bytes", bytes)
		cfg.Memory = bytes
	}
}

// WithSpill lets received input go to disk once half the byte budget is in use, up to limit bytes;
// past that, sources wait. The files go in a folder of their own under dir, which is removed at the
// end. A job with a checkpoint reads its log instead. By default input stays in memory. Spilling
// turns rate control off, as its purpose is to take in more than the job computes.
func WithSpill(dir string, limit int64) Option {
	return func(cfg *driver.Config) {
		demand(cfg, dir != "" && limit > 0, "WithSpill(%q, %d): give a directory and a positive number of bytes", dir, limit)
		cfg.SpillDir, cfg.SpillLimit = dir, limit
	}
}

// WithRetention limits the bytes of records that [Window], [Remember] and a sink's
// retries keep beyond their batch, by default to 1 GiB. Past it the job fails, naming the operator.
func WithRetention(bytes int64) Option {
	return func(cfg *driver.Config) {
		demand(cfg, bytes > 0, "WithRetention(%d): use a positive number of bytes", bytes)
		cfg.Retention = bytes
	}
}

// WithRateControl turns on or off the controller that slows input to what the job computes in about
// one interval. By default it is on, unless the job has [WithClock].
func WithRateControl(on bool) Option {
	return func(cfg *driver.Config) { cfg.RateControl, cfg.SetRateControl = on, true }
}

// WithCheckpoint logs input and stores state in dir, which is made if need be. The same program with
// the same directory goes on where the last one ended, however that was. By default nothing is stored.
func WithCheckpoint(dir string) Option {
	return func(cfg *driver.Config) {
		demand(cfg, dir != "", "WithCheckpoint: the directory's name is empty")
		cfg.Storage = storage.Dir(vfs.OS, dir)
	}
}

// Storage is a flat set of objects that holds a checkpoint, such as a prefix in an object store. It
// must be safe for concurrent use. A write is durable once it returns. One that fails may still have
// taken effect, but never in part.
type Storage interface {
	// Get returns length bytes from offset, fewer if the object ends first, or fs.ErrNotExist.
	// A negative length reads to the end. The caller owns the result.
	Get(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// Put stores the concatenation of data, replacing any object of that name.
	Put(ctx context.Context, name string, data ...[]byte) error
	// Create is like Put, but fails with fs.ErrExist if the object exists. Of several concurrent
	// calls one succeeds: that is what keeps two processes from both writing.
	Create(ctx context.Context, name string, data ...[]byte) error
	// List returns the sorted names that start with prefix.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete removes an object if it exists.
	Delete(ctx context.Context, name string) error
}

// WithStorage is [WithCheckpoint] for a store other than a directory. Errors name it by its String method.
func WithStorage(s Storage) Option {
	return func(cfg *driver.Config) {
		demand(cfg, s != nil, "WithStorage: the storage is nil")
		cfg.Storage = s
	}
}

// WithDroppedState lets the job discard what its checkpoint holds for the named operators, if they
// are gone or have changed incompatibly. State that still fits is kept. By default Start refuses.
func WithDroppedState(names ...string) Option {
	return func(cfg *driver.Config) { cfg.Changes.Dropped = append(cfg.Changes.Dropped, names...) }
}

// WithStopTimeout sets how long a stop may take, by default a minute. After that the job is cut off
// as if it had crashed, and its error wraps context.DeadlineExceeded. Without this option, a stop gives up
// within ten seconds if the job is still starting, or if its input is logged and a sink is down.
func WithStopTimeout(d time.Duration) Option {
	return func(cfg *driver.Config) {
		demand(cfg, d > 0, "WithStopTimeout(%v): use a positive duration", d)
		cfg.StopTimeout = d
	}
}

// WithBatchLimit has the job stop at its nth tick, so that the stop's last batch is the nth. Replayed
// batches do not count. The default, 0, is no limit.
func WithBatchLimit(n int) Option {
	return func(cfg *driver.Config) {
		demand(cfg, n >= 0, "WithBatchLimit(%d): use a positive number, or 0 for no limit", n)
		cfg.BatchLimit = n
	}
}

// WithActorSystem spawns the job's actors in system, which several jobs may share. The job stops its
// actors and leaves the system running. By default it makes a system of its own.
func WithActorSystem(system *actor.ActorSystem) Option {
	return func(cfg *driver.Config) { cfg.System = system }
}

// WithClock sets the source of batch times and of waits between tries, by default the system's clock.
func WithClock(clock actors.Clock) Option {
	return func(cfg *driver.Config) { cfg.Clock = clock }
}

// WithLogger sets the logger, by default slog.Default.
func WithLogger(logger *slog.Logger) Option {
	return func(cfg *driver.Config) {
		demand(cfg, logger != nil, "WithLogger: the logger is nil; for silence use slog.New(slog.DiscardHandler)")
		cfg.Logger = logger
	}
}

// WithStdout sets where [DStream.Print] writes, by default to os.Stdout.
func WithStdout(w io.Writer) Option {
	return func(cfg *driver.Config) { cfg.Stdout = w }
}
