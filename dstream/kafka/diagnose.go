package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

// probeTimeout bounds the questions that tell a mistake from an outage.
const probeTimeout = 5 * time.Second

// tlsRefused reports whether one side has turned down the other's certificate, version or ciphers.
func tlsRefused(err error) bool {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return !strings.Contains(alert.Error(), "internal error") // crypto/tls does not export the type
	}
	return errors.As(err, new(*tls.CertificateVerificationError))
}

// diagnose makes a failed request's error permanent if the first broker proves to want another way to
// connect. Such a broker only hangs up, and so does a proxy during an outage. No probe sends a password.
func diagnose(ctx context.Context, client *kgo.Client, err error) error {
	dial, undialed := errors.AsType[*net.OpError](err)
	if ctx.Err() != nil || refused(err) || undialed && dial.Op == "dial" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address := client.OptValue(kgo.SeedBrokers).([]string)[0]
	secure := client.OptValue(kgo.DialTLSConfig).(*tls.Config) != nil
	if secure && speaksPlainly(ctx, address) {
		return permanentf("%w; broker %s does not use TLS, so remove it from Options or give the port that does", err, address)
	}
	if mechanisms := missingLogin(ctx, client); len(mechanisms) > 0 {
		return permanentf("%w; broker %s wants a login, so add kgo.SASL to Options, with one of %q", err, address, mechanisms)
	}
	if !secure && speaksTLS(ctx, client, address) {
		return permanentf("%w; broker %s uses TLS, so add kgo.DialTLSConfig to Options", err, address)
	}
	return err
}

func speaksPlainly(ctx context.Context, address string) bool {
	plain, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DisableClientMetrics())
	if err != nil {
		return false
	}
	defer plain.Close()
	_, err = plain.SeedBrokers()[0].Request(ctx, kmsg.NewPtrApiVersionsRequest())
	return err == nil
}

func speaksTLS(ctx context.Context, client *kgo.Client, address string) bool {
	conn, err := client.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	if _, already := conn.(*tls.Conn); already {
		return false
	}
	host, _, _ := net.SplitHostPort(address)
	err = tls.Client(conn, &tls.Config{ServerName: host}).HandshakeContext(ctx)
	return err == nil || tlsRefused(err)
}

// missingLogin returns the mechanisms that a broker offers to a client that has none. It lists them
// when it is asked for one that does not exist.
func missingLogin(ctx context.Context, client *kgo.Client) []string {
	if len(client.OptValue(kgo.SASL).([]sasl.Mechanism)) > 0 {
		return nil
	}
	request := kmsg.NewPtrSASLHandshakeRequest()
	request.Mechanism = "NONE"
	reply, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil || reply.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return nil
	}
	return reply.SupportedMechanisms
}
