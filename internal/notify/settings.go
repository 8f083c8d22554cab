package notify

import (
	"crypto/tls"
	"time"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/store"
)

// Settings is env.notify: who is told when a job's state or a table's level changes.
type Settings struct {
	// ConsoleURL has no slash at its end, and is empty if the console's address is not known.
	ConsoleURL    string
	StallAfter    time.Duration
	SchemaChanges bool
	Webhooks      []Webhook
	Email         *Email
}

// Webhook is an address to post to.
type Webhook struct {
	// Name stands for the URL wherever that would be shown or stored.
	Name   string
	URL    secret.Text `key:"url" required:"true"`
	Preset Preset      `key:"preset" enum:"JSON,SLACK,DINGTALK,FEISHU,WECOM"`
	// Secret, if any, signs each request.
	Secret secret.Text `key:"secret"`
}

// Preset is the form of a webhook's requests.
type Preset string

// The presets.
const (
	PresetJSON     Preset = "JSON"
	PresetSlack    Preset = "SLACK"
	PresetDingTalk Preset = "DINGTALK"
	PresetFeishu   Preset = "FEISHU"
	PresetWeCom    Preset = "WECOM"
)

// Email is an SMTP server and the people to write to.
type Email struct {
	Host string
	Port int
	// TLS is nil for none. Unless ImplicitTLS, it begins with STARTTLS.
	TLS         *tls.Config
	ImplicitTLS bool
	User        string
	Password    secret.Text
	From        string
	To          []string
}

// Options are what notifications need of their job.
type Options struct {
	Settings
	JobName string
	// Streaming is false for a BATCH run, and HasLetters unless a stage has mode = ROUTE.
	Streaming, HasLetters bool
	Location              store.Location
}
