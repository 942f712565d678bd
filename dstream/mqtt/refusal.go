package mqtt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/millrace/millrace/dstream"
)

const (
	// firstFailure is the lowest reason code that reports a failure.
	firstFailure = 0x80
	// probeTimeout bounds the question that tells a mistake from an outage.
	probeTimeout = 5 * time.Second
)

// tlsRefused reports whether one side has turned down the other's certificate, version or ciphers.
func tlsRefused(err error) bool {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return !strings.Contains(alert.Error(), "internal error") // crypto/tls does not export the type
	}
	return errors.As(err, new(*tls.CertificateVerificationError))
}

// diagnose makes the error of an unanswered connection permanent if the broker proves to want another way
// to connect. Such a broker only hangs up, and so does a proxy during an outage. No probe sends a login.
func diagnose(ctx context.Context, cfg SourceConfig, err error) error {
	if tlsRefused(err) {
		return dstream.Permanent(err)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address, secure, _ := cfg.address() // it has been checked
	conn, undialed := new(net.Dialer).DialContext(ctx, "tcp", address)
	if undialed != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	switch {
	case secure && speaksPlainly(conn):
		return permanentf("%w; the port does not use TLS, so give mqtt:// or the port that does", err)
	case !secure && speaksTLS(conn, address):
		return permanentf("%w; the port uses TLS, so give mqtts://", err)
	}
	return fmt.Errorf("%w; if this lasts, check that the port is for MQTT 5", err)
}

// speaksPlainly asks for a session without a name, which disturbs no other.
func speaksPlainly(conn net.Conn) bool {
	request := packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, CleanStart: true, Properties: &packets.Properties{}}
	if _, err := request.WriteTo(conn); err != nil {
		return false
	}
	answer, err := packets.ReadPacket(conn)
	return err == nil && answer.Type == packets.CONNACK
}

func speaksTLS(conn net.Conn, address string) bool {
	host, _, _ := net.SplitHostPort(address)
	err := tls.Client(conn, &tls.Config{ServerName: host}).Handshake()
	return err == nil || tlsRefused(err)
}

// refusals are the reason codes that the same request would get again, and what to do about each.
var refusals = map[byte]string{
	0x84: "it does not speak MQTT 5",
	0x85: "it does not accept the ClientID",
	0x86: "Username or Password is wrong",
	0x87: "the client is not authorized; check the login and the broker's access rules",
	0x8A: "the client is banned",
	0x8C: "it wants another way to log in",
	0x8F: "it does not accept the topic filter",
	0x9D: "it has moved; correct the URL",
	0x9E: "it has no shared subscriptions",
	0xA2: "it has no wildcard subscriptions",
}

func reasonError(doing string, code byte) error {
	if cause, ok := refusals[code]; ok {
		return permanentf("the broker refuses %s: %s (reason code 0x%02X)", doing, cause, code)
	}
	return fmt.Errorf("the broker declines %s, with the reason code 0x%02X", doing, code)
}

func dismissal(d *paho.Disconnect) error {
	if d.ReasonCode == packets.DisconnectSessionTakenOver {
		return errors.New("another client has taken over the session; give each source a ClientID of its own")
	}
	return fmt.Errorf("the broker has ended the connection, with the reason code 0x%02X", d.ReasonCode)
}

func permanentf(format string, args ...any) error {
	return dstream.Permanent(fmt.Errorf(format, args...))
}
