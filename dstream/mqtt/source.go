package mqtt

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
)

// SourceConfig says what a [Source] receives. Start reports a mistake in it, unless it takes the broker
// to tell; that ends the job just afterwards.
type SourceConfig struct {
	// URL is mqtt://host:port, or mqtts://host:port for TLS. The default ports are 1883 and 8883.
	URL string
	// ClientID names the job's session at the broker. It must serve this source alone, and never change.
	ClientID string
	// Topics has at least one topic filter, such as "sensors/+/temperature". A message that matches
	// several may come once for each.
	Topics []string
	// Username and Password are the login. By default there is none.
	Username, Password string
	// TLS is for a mqtts URL. By default the system's authorities are trusted.
	TLS *tls.Config
	// SessionExpiry is how long the broker keeps the session, and queues for it, while the job is down.
	// It is rounded up to seconds. By default there is no limit but the broker's own.
	SessionExpiry time.Duration
	// InFlight is how many messages the broker may send before one is acknowledged, at most 65,535 and by
	// default 1,024. No more than that can come twice, and up to three times as many wait in memory
	// besides the job's budget.
	InFlight int
	// SkipExpired has the job go on, with a warning, when the broker has lost its session. By default the
	// job ends with [ErrExpired], at every restart too.
	SkipExpired bool
	// Logger gets the warnings. By default it is slog.Default().
	Logger *slog.Logger
}

// Source returns the stream of the messages that match the topics, from the job's first start on. Its
// operators have names that begin with "MQTT " and the ClientID. On a cluster one node receives.
//
// It adds an output that watches the session, so the messages are consumed even if the stream is not used.
func Source(c *dstream.Context, cfg SourceConfig, options ...dstream.SourceOption) *dstream.DStream[Message] {
	cfg.Topics = slices.Compact(slices.Sorted(slices.Values(cfg.Topics)))
	cfg.InFlight, cfg.Logger = cmp.Or(cfg.InFlight, 1024), cmp.Or(cfg.Logger, slog.Default())
	name := "MQTT " + cfg.ClientID
	events := dstream.FromReceiver(c, receiver{cfg}, options...).Named(name)
	watchSession(events, name, cfg)
	return dstream.FlatMapAppend(events, func(dst []Message, e event) []Message {
		if e.Session != noSession {
			return dst
		}
		return append(dst, e.Message)
	}).Named(name + " messages")
}

func (cfg SourceConfig) check() error {
	_, secure, err := cfg.address()
	switch {
	case err != nil:
		return err
	case cfg.TLS != nil && !secure:
		return errors.New("TLS is set, and the URL is not mqtts; use mqtts://, or remove TLS")
	case cfg.ClientID == "" || !isText(cfg.ClientID):
		return fmt.Errorf("ClientID is %.80q; give a name that no other client of the broker has", cfg.ClientID)
	case !isText(cfg.Username) || len(cfg.Password) > math.MaxUint16:
		return errors.New("the login does not fit MQTT; Username must be UTF-8, and both it and Password under 64 KiB")
	case len(cfg.Topics) == 0:
		return errors.New("the field Topics is empty; name at least one")
	case cfg.InFlight < 0 || cfg.InFlight > math.MaxUint16:
		return fmt.Errorf("InFlight is %d; use 1 to 65535", cfg.InFlight)
	case cfg.SessionExpiry < 0:
		return fmt.Errorf("SessionExpiry is %v; give a positive time, or 0 for no limit", cfg.SessionExpiry)
	}
	for _, filter := range cfg.Topics {
		if !isFilter(filter) {
			return fmt.Errorf("the field Topics has %.80q, which is no topic filter; + must be a whole level, and # the whole last one", filter)
		}
	}
	return nil
}

// address keeps the URL out of its errors, as it may have a password.
func (cfg SourceConfig) address() (hostPort string, secure bool, err error) {
	u, err := url.Parse(cfg.URL)
	switch {
	case err != nil || u.Scheme != "mqtt" && u.Scheme != "mqtts" || u.Hostname() == "" || len(u.Path) > 1 || u.RawQuery != "":
		return "", false, errors.New("URL is neither mqtt://host:port nor mqtts://host:port")
	case u.User != nil:
		return "", false, errors.New("URL has a login; give it as Username and Password")
	case u.Scheme == "mqtts":
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "8883")), true, nil
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "1883")), false, nil
}
