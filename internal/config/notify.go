package config

import (
	"cmp"
	"fmt"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/secret"
)

const maxWebhooks = 10

var presetOfHost = map[string]notify.Preset{
	"hooks.slack.com":     notify.PresetSlack,
	"oapi.dingtalk.com":   notify.PresetDingTalk,
	"open.feishu.cn":      notify.PresetFeishu,
	"open.larksuite.com":  notify.PresetFeishu,
	"qyapi.weixin.qq.com": notify.PresetWeCom,
}

type notifyOptions struct {
	ConsoleURL    string        `key:"console_url"`
	StallAfter    time.Duration `key:"stall_after" default:"30s" min:"1s"`
	SchemaChanges bool          `key:"schema_changes"`
	Webhook       *hocon.Node   `key:"webhook"`
	Email         *hocon.Node   `key:"email"`
}

type emailOptions struct {
	Host        string      `key:"host" required:"true" help:"the SMTP server's name"`
	Port        *int        `key:"port" min:"1" max:"65535"`
	TLS         string      `key:"tls" enum:"STARTTLS,IMPLICIT,NONE"`
	Authorities *hocon.Node `key:"ca_file"`
	User        string      `key:"user,username"`
	Password    secret.Text `key:"password"`
	From        string      `key:"from" required:"true"`
	To          []string    `key:"to" required:"true" split:"false"`
}

// readNotify reads env.notify, and must run after readHTTP. An unknown key is an error and not a warning, because a
// misspelt channel would send nothing.
func (l *loader) readNotify(block *hocon.Node) {
	var options notifyOptions
	if !l.Decode(block, &options, l.Fail) {
		return
	}
	settings := &l.job.Notify
	settings.StallAfter = options.StallAfter
	settings.SchemaChanges = options.SchemaChanges
	settings.ConsoleURL = cmp.Or(strings.TrimRight(options.ConsoleURL, "/"), l.job.HTTP.guessURL())
	if options.ConsoleURL != "" {
		address := webAddress(options.ConsoleURL)
		if address == nil || address.User != nil || strings.ContainsAny(options.ConsoleURL, "?<>|") {
			l.Fail(
				hocon.At(block, "console_url").
					Errorf("must be an address such as https://spillway.example.com, with no password or query"),
			)
		}
	}
	switch hooks := options.Webhook; {
	case hooks == nil:
	case hooks.Kind != hocon.List:
		l.readWebhook(hooks)
	case len(hooks.Children) > maxWebhooks:
		l.Fail(hooks.Errorf("may list at most %d webhooks", maxWebhooks))
	default:
		for _, hook := range hooks.Children {
			l.readWebhook(hook)
		}
	}
	if options.Email != nil {
		l.readEmail(options.Email)
	}
}

// guessURL returns where members serve the console, or nothing.
func (h HTTP) guessURL() string {
	host, port, _ := net.SplitHostPort(string(h.Listen))
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host, _ = os.Hostname()
	}
	if host == "" || port == "" || port == "0" {
		return ""
	}
	if h.TLS != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// webAddress returns nil for anything but an HTTP URL. The parser's error would quote it.
func webAddress(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || !isHTTP(address) || address.Hostname() == "" || strings.ContainsAny(text, "# ") {
		return nil
	}
	return address
}

func (l *loader) readWebhook(block *hocon.Node) {
	var hook notify.Webhook
	if !l.Decode(block, &hook, l.Fail) || !l.IsFilledIn(hocon.At(block, "url"), hook.URL.Reveal()) ||
		!l.IsFilledIn(hocon.At(block, "secret"), hook.Secret.Reveal()) {
		return
	}
	hook.URL = secret.Text(strings.TrimSpace(hook.URL.Reveal()))
	address := webAddress(hook.URL.Reveal())
	if address == nil {
		l.Fail(hocon.At(block, "url").Errorf("must be an http:// or https:// URL"))
		return
	}
	hook.Preset = cmp.Or(hook.Preset, presetOfHost[strings.ToLower(address.Hostname())], notify.PresetJSON)
	if hook.Preset == notify.PresetSlack && hook.Secret != "" {
		l.Fail(hocon.At(block, "secret").Errorf("has no use with Slack, whose URL is the secret").Suggest("remove it"))
	}
	if hook.Preset == notify.PresetWeCom && hook.Secret != "" {
		l.Fail(hocon.At(block, "secret").Errorf("has no use with WeCom, whose URL is the secret").Suggest("remove it"))
	}
	hook.Name = strings.ToLower(string(hook.Preset))
	if hook.Preset == notify.PresetJSON {
		hook.Name = "webhook"
	}
	nth := 1
	for _, other := range l.job.Notify.Webhooks {
		if other.Preset == hook.Preset {
			nth++
		}
	}
	if nth > 1 {
		hook.Name = fmt.Sprint(hook.Name, "-", nth)
	}
	l.job.Notify.Webhooks = append(l.job.Notify.Webhooks, hook)
}

func (l *loader) readEmail(block *hocon.Node) {
	var options emailOptions
	if !l.Decode(l.unshade(block), &options, l.Fail) {
		return
	}
	email := &notify.Email{Host: options.Host, User: options.User, Password: options.Password, From: options.From}
	l.job.Notify.Email = email
	if _, notIP := netip.ParseAddr(email.Host); notIP != nil && !hostName.MatchString(email.Host) {
		l.Fail(hocon.At(block, "host").Errorf("must be a name such as smtp.example.com, with no scheme or port"))
	}
	l.secureEmail(block, options, email)
	switch {
	case email.User == "" && email.Password != "":
		l.Fail(block.Missing("user").Suggest("add the user that the password is for"))
	case email.User != "" && email.TLS == nil:
		l.Fail(
			hocon.At(block, "tls").Errorf("would send the password without encryption").Suggest("use STARTTLS or IMPLICIT"),
		)
	default:
		l.IsFilledIn(hocon.At(block, "password"), email.Password.Reveal())
	}
	if _, err := mail.ParseAddress(email.From); err != nil {
		l.Fail(hocon.At(block, "from").Errorf("must be an e-mail address"))
	}
	addresses, err := mail.ParseAddressList(strings.Join(options.To, ","))
	if err != nil || len(addresses) == 0 {
		l.Fail(hocon.At(block, "to").Errorf("must be one or more e-mail addresses"))
	}
	for _, address := range addresses {
		email.To = append(email.To, address.String())
	}
}

// secureEmail settles the port and the kind of TLS, each of which is the other's default.
func (l *loader) secureEmail(block *hocon.Node, options emailOptions, email *notify.Email) {
	const plainPort, implicitPort, submissionPort = 25, 465, 587
	email.Port = cmp.Or(map[string]int{"NONE": plainPort, "IMPLICIT": implicitPort}[options.TLS], submissionPort)
	if options.Port != nil {
		email.Port = *options.Port
	}
	if options.TLS == "NONE" {
		if options.Authorities != nil {
			l.Fail(hocon.At(block, "ca_file").Errorf("has no use with tls = NONE").Suggest("remove one of the two"))
		}
		return
	}
	email.ImplicitTLS = options.TLS == "IMPLICIT" || options.TLS == "" && email.Port == implicitPort
	email.TLS = l.registryTLS(schemaRegistryOptions{Authorities: options.Authorities})
	email.TLS.ServerName = email.Host
}

func isHTTP(address *url.URL) bool { return address.Scheme == "http" || address.Scheme == "https" }
