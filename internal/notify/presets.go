package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
)

func sign(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func jsonRequest(m *Message, secret string, now time.Time) request {
	body := m.encode()
	r := request{body: []byte(body), header: http.Header{}}
	if secret != "" {
		seconds := strconv.FormatInt(now.Unix(), 10)
		r.header.Set("X-Spillway-Timestamp", seconds)
		r.header.Set("X-Spillway-Signature", "sha256="+hex.EncodeToString(sign(secret, seconds+"."+body)))
	}
	return r
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackRequest puts names only in plain text, where Slack finds no markup and no mention.
func slackRequest(m *Message, _ string, _ time.Time) request {
	type text struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		Emoji    *bool  `json:"emoji,omitempty"`
		Verbatim bool   `json:"verbatim,omitempty"`
	}
	type block struct {
		Type string `json:"type"`
		Text text   `json:"text"`
	}
	plain := func(lines ...string) block {
		return block{"section", text{Type: "plain_text", Text: defused.Replace(strings.Join(lines, "\n")), Emoji: new(false)}}
	}
	blocks := []block{plain(m.title()), plain(m.lines()...)}
	if m.Link != "" {
		blocks = append(
			blocks,
			block{
				"section",
				text{Type: "mrkdwn", Text: "<" + slackEscapes.Replace(m.Link) + "|Open the console>", Verbatim: true},
			},
		)
	}
	return request{body: marshal(struct {
		Text   string  `json:"text"`
		Markup bool    `json:"mrkdwn"`
		Blocks []block `json:"blocks"`
	}{Text: slackEscapes.Replace(defused.Replace(m.title())), Blocks: blocks})}
}

// defused has look-alikes for what begins a mention or a tag in a chat, which has no escape for them.
var defused = strings.NewReplacer("@", "＠", "<", "‹", ">", "›")

// textBody is a message for DingTalk or WeCom.
type textBody struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

// textRequest cuts the text, and not the link, to fit a limit.
func textRequest(m *Message, maxBytes int) request {
	link := "\n" + m.Link
	text := defused.Replace(m.title() + "\n" + strings.Join(m.lines(), "\n"))
	body := textBody{Type: "text"}
	body.Text.Content = strings.TrimSpace(db.CutBytes(text, max(maxBytes-len(link), 0)) + link)
	return request{body: marshal(body)}
}

const (
	dingTalkMaxBytes = 20_000
	weComMaxBytes    = 2048
)

func weComRequest(m *Message, _ string, _ time.Time) request { return textRequest(m, weComMaxBytes) }

// dingTalkRequest is signed in its query, with the secret as the key.
func dingTalkRequest(m *Message, secret string, now time.Time) request {
	r := textRequest(m, dingTalkMaxBytes)
	if secret != "" {
		millis := strconv.FormatInt(now.UnixMilli(), 10)
		r.query = url.Values{
			"timestamp": {millis},
			"sign":      {base64.StdEncoding.EncodeToString(sign(secret, millis+"\n"+secret))},
		}
	}
	return r
}

// feishuRequest is signed in its body, with the time and the secret as the key of an empty text.
func feishuRequest(m *Message, secret string, now time.Time) request {
	type element struct {
		Tag  string `json:"tag"`
		Text string `json:"text"`
		Href string `json:"href,omitempty"`
	}
	var body struct {
		Timestamp string `json:"timestamp,omitempty"`
		Sign      string `json:"sign,omitempty"`
		Type      string `json:"msg_type"`
		Content   struct {
			Post struct {
				English struct {
					Title      string      `json:"title"`
					Paragraphs [][]element `json:"content"`
				} `json:"en_us"`
			} `json:"post"`
		} `json:"content"`
	}
	post := &body.Content.Post.English
	body.Type = "post"
	post.Title = defused.Replace(m.title())
	for _, line := range m.lines() {
		post.Paragraphs = append(post.Paragraphs, []element{{Tag: "text", Text: defused.Replace(line)}})
	}
	if m.Link != "" {
		post.Paragraphs = append(post.Paragraphs, []element{{Tag: "a", Text: "Open the console", Href: m.Link}})
	}
	if secret != "" {
		body.Timestamp = strconv.FormatInt(now.Unix(), 10)
		body.Sign = base64.StdEncoding.EncodeToString(sign(body.Timestamp+"\n"+secret, ""))
	}
	return request{body: marshal(body)}
}
