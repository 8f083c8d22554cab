package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/row"
)

var someTime = time.Unix(1_700_000_000, 0).UTC()

func TestChatRequests(t *testing.T) {
	m := &Message{Job: "orders", Event: stalled, Summary: "Waiting.", Time: someTime, Link: "http://console/?a&b"}
	const title, when = "Spillway job orders: stalled", "2023-11-14 22:13:20 UTC"
	for preset, want := range map[Preset]struct{ body, sign string }{
		PresetSlack: {body: `{"text":"` + title + `","mrkdwn":false,"blocks":[` +
			`{"type":"section","text":{"type":"plain_text","text":"` + title + `","emoji":false}},` +
			`{"type":"section","text":{"type":"plain_text","text":"Waiting.\n` + when + `","emoji":false}},` +
			`{"type":"section","text":{"type":"mrkdwn","text":"<http://console/?a&amp;b|Open the console>","verbatim":true}}]}`},
		PresetDingTalk: {
			body: `{"msgtype":"text","text":{"content":"` + title + `\nWaiting.\n` + when + `\nhttp://console/?a&b"}}`,
			sign: "1700000000000n31EFkeVASf6duQZFjI9B9OAxOUf2Ax4dEvysv6uETc=",
		},
		PresetFeishu: {body: `{"timestamp":"1700000000","sign":"X3PRhuTg+jduG7PhnBDPB3AdIjFS67kt0BWmF47Vh8c=","msg_type":"post",` +
			`"content":{"post":{"en_us":{"title":"` + title +
			`","content":[[{"tag":"text","text":"Waiting."}],[{"tag":"text","text":"` + when + `"}],` +
			`[{"tag":"a","text":"Open the console","href":"http://console/?a&b"}]]}}}}`},
	} {
		got := presets[preset].request(m, "SECkey", someTime)
		body := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(got.body))
		if sign := got.query.Get("timestamp") + got.query.Get("sign"); body != want.body || sign != want.sign {
			t.Errorf("%s:\n got %s %s\nwant %s %s", preset, body, sign, want.body, want.sign)
		}
	}
}

func TestTheJSONPresetSignsItsTimeAndBody(t *testing.T) {
	got := jsonRequest(&Message{Job: "orders"}, "key", someTime)
	mac := hmac.New(sha256.New, []byte("key"))
	fmt.Fprintf(mac, "%s.%s", got.header.Get("X-Spillway-Timestamp"), got.body)
	if want := fmt.Sprintf("sha256=%x", mac.Sum(nil)); got.header.Get("X-Spillway-Signature") != want {
		t.Errorf("got %v, want %s", got.header, want)
	}
}

func TestNamesStayTextAndMessagesStaySmall(t *testing.T) {
	pieces := rapid.SampledFrom(
		[]string{"<!channel>", `<at user_id="all">`, "@all", "\r\nBcc: x", "\u202e", "\xff", strings.Repeat("表&", 200)},
	)
	names := rapid.Map(rapid.SliceOfN(pieces, 1, 5), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		name := names.Draw(t, "name")
		m := &Message{Job: "job", Event: alert, Summary: name, Table: name, Figures: &Figures{}}
		for range topCauses {
			m.Causes = append(m.Causes, newCause(row.Sink, row.TooLong, name, name, 1))
		}
		const slackSection, feishuBody = 3000, 20_000
		if text := m.title() + strings.Join(m.lines(), " "); strings.ContainsAny(text, "\r\n\u202e") ||
			utf8.RuneCountInString(text) > slackSection {
			t.Fatalf("got %q", text)
		}
		for _, preset := range []Preset{PresetSlack, PresetDingTalk, PresetFeishu} {
			body := presets[preset].request(m, "", someTime).body
			text := string(body)
			if !json.Valid(body) || len(body) > feishuBody || strings.Contains(text, "@") || strings.Contains(text, `\u003c`) {
				t.Fatalf("%s: got %s", preset, body)
			}
		}
	})
}

func TestAnswersAreJudgedAndNeverQuoted(t *testing.T) {
	for _, c := range []struct {
		preset     Preset
		status     int
		body, want string
		unfit      bool
	}{
		{PresetJSON, 204, "", "<nil>", false},
		{PresetJSON, 404, "no /hush here", "HTTP 404 Not Found", false},
		{PresetJSON, 302, "", "HTTP 302 Found", false},
		{PresetSlack, 200, "ok", "<nil>", false},
		{PresetSlack, 400, "invalid_blocks", "HTTP 400 Bad Request: invalid_blocks", true},
		{PresetSlack, 429, "hush", "HTTP 429 Too Many Requests", false},
		{PresetDingTalk, 200, `{"errcode":0,"errmsg":"ok"}`, "<nil>", false},
		{PresetDingTalk, 200, `{"errcode":300001,"errmsg":"hush"}`, "DingTalk's error 300001: the URL's token is wrong",
			false},
		{PresetDingTalk, 200, "<html>", "the answer is not one of DingTalk's", false},
		{PresetFeishu, 200, `{"code":0}`, "<nil>", false},
		{PresetFeishu, 200, `{"StatusCode":0}`, "<nil>", false},
		{PresetFeishu, 200, `{"StatusCode":0,"code":19021}`, "Feishu's error 19021: the secret or the clock is wrong", false},
		{PresetFeishu, 400, `{"code":9499}`, "HTTP 400 Bad Request: Feishu's error 9499", true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		err := webhook{URL: secret.Text(server.URL + "/hush"), Preset: c.preset}.post(t.Context(), &Message{})
		server.Close()
		if fmt.Sprint(err) != c.want || errors.As(err, new(unfitError)) != c.unfit {
			t.Errorf("%s, %d %s: got %#v, want %s", c.preset, c.status, c.body, err, c.want)
		}
	}
}

func TestAFailedConnectionNamesNoPartOfItsURL(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	for address, want := range map[string]string{untrusted.URL: "certificate", rude.URL: "the connection broke"} {
		got := fmt.Sprint(webhook{URL: secret.Text(address + "/hush"), Preset: PresetJSON}.post(t.Context(), &Message{}))
		if !strings.Contains(got, want) || strings.Contains(got, "hush") || strings.Contains(got, "127.0.0.1") {
			t.Errorf("got %q, want %q and no address", got, want)
		}
	}
}
