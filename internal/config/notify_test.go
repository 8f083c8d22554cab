package config

import (
	"fmt"
	"strings"
	"testing"
)

func notifying(text string) file { return file{env: "notify { " + text + " }"} }

func emailing(text string) file {
	return notifying(`email { host = mail.example.com, from = "job@example.com", to = "ops@example.com", ` + text + " }")
}

func TestNotifyMistakes(t *testing.T) {
	for _, c := range []message{
		{notifying(`webhok { url = "http://localhost/" }`), "webhook"},
		{notifying(`webhook {}`), "url"},
		{notifying(`webhook { url = "hooks.example.com/x" }`), "http:// or https://"},
		{notifying(`webhook { url = "https://example.com/${HOOK}" }`), "not set"},
		{notifying(`webhook { url = "https://hooks.slack.com/services/x", secret = s }`), "no use with Slack"},
		{notifying(`webhook = [` + strings.Repeat(`{ url = "http://localhost/" },`, maxWebhooks+1) + `]`), "at most 10"},
		{notifying(`console_url = "https://me:word@example.com"`), "no password"},
		{notifying(`stall_after = 10ms`), "at least"},
		{emailing(`host = "mail.example.com:587"`), "no scheme or port"},
		{emailing(`from = nobody`), "e-mail address"},
		{emailing(`to = []`), "one or more"},
		{emailing(`to = "a@example.com\nBcc: b@example.com"`), "one or more"},
		{emailing(`password = word`), "user"},
		{emailing(`user = me, password = word, tls = NONE`), "would send the password without encryption"},
		{emailing(`ca_file = "no such file"`), "cannot be read"},
	} {
		expectOneMistake(t, c.file.String(), c.want)
	}
}

func TestWebhooksAreNamedForTheirPresets(t *testing.T) {
	j := mustParse(t, notifying(`webhook = [
		{ url = "https://hooks.slack.com/services/hush" }, { url = "https://oapi.dingtalk.com/robot/send?access_token=hush", secret = hush }
		{ url = "https://open.larksuite.com/hush" }, { url = "http://localhost/hush" }, { url = "http://localhost/hush", preset = slack }
	]`))
	const want = "[{slack *** SLACK ***} {dingtalk *** DINGTALK ***} {feishu *** FEISHU ***} {webhook *** JSON ***} " +
		"{slack-2 *** SLACK ***}]"
	if got := fmt.Sprint(j.Notify.Webhooks); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnEmailsPortAndTLSFollowEachOther(t *testing.T) {
	for keys, want := range map[string]string{
		"": "587 true false", "port = 465": "465 true true", "tls = IMPLICIT": "465 true true", "tls = NONE": "25 false false",
		"port = 465, tls = STARTTLS": "465 true false",
	} {
		email := mustParse(t, emailing(keys)).Notify.Email
		if got := fmt.Sprint(email.Port, email.TLS != nil, email.ImplicitTLS); got != want {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}

func TestTheConsolesAddress(t *testing.T) {
	for env, want := range map[string]string{
		"": "", "http.listen = 0": "", "http.listen = 7745": "http://127.0.0.1:7745",
		`http.listen = 7745, notify.console_url = "https://example.com/"`: "https://example.com",
	} {
		if got := mustParse(t, file{env: env}).Notify.ConsoleURL; got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}
