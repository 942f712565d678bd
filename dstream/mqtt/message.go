package mqtt

import (
	"time"

	"github.com/eclipse/paho.golang/paho"
)

// Message is one published message. Its slices are shared between operators, and must not be changed.
type Message struct {
	Topic    string
	Payload  []byte
	Received time.Time // by this machine's clock, in UTC; MQTT has no time of its own

	// Retained says that the message is the topic's last from before the subscription.
	Retained bool
	// Redelivered says that the broker has sent the message before, so the job may have it already.
	Redelivered bool

	ContentType     string
	ResponseTopic   string
	CorrelationData []byte
	Properties      []Property // the publisher's own
}

// Property is a user property of a message. Keys may repeat.
type Property struct{ Key, Value string }

func newMessage(p *paho.Publish) Message {
	m := Message{Topic: p.Topic, Payload: p.Payload, Received: time.Now().UTC(), Retained: p.Retain, Redelivered: p.Duplicate()}
	if p.Properties != nil {
		m.ContentType, m.ResponseTopic, m.CorrelationData = p.Properties.ContentType, p.Properties.ResponseTopic, p.Properties.CorrelationData
		for _, property := range p.Properties.User {
			m.Properties = append(m.Properties, Property(property))
		}
	}
	return m
}
