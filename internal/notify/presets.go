package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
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
		blocks = append(blocks, block{"section", text{Type: "mrkdwn", Text: "<" + slackEscapes.Replace(m.Link) + "|Open the console>", Verbatim: true}})
	}
	return request{body: marshal(struct {
		Text   string  `json:"text"`
		Markup bool    `json:"mrkdwn"`
		Blocks []block `json:"blocks"`
	}{Text: slackEscapes.Replace(defused.Replace(m.title())), Blocks: blocks})}
}

var slackErrors = []string{
	"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_blocks", "invalid_payload", "invalid_token", "no_active_hooks",
	"no_service", "no_service_id", "no_team", "no_text", "posting_to_general_channel_denied", "rate_limited", "team_disabled",
}

func slackObjection(_ int, body []byte) error {
	if word := strings.TrimSpace(string(body)); slices.Contains(slackErrors, word) {
		return errors.New(word)
	}
	return nil
}

// defused has look-alikes for what begins a mention or a tag in a chat, which has no escape for them.
var defused = strings.NewReplacer("@", "＠", "<", "‹", ">", "›")

// dingTalkRequest is signed in its query, with the secret as the key.
func dingTalkRequest(m *Message, secret string, now time.Time) request {
	var body struct {
		Type string `json:"msgtype"`
		Text struct {
			Content string `json:"content"`
		} `json:"text"`
	}
	body.Type = "text"
	body.Text.Content = strings.TrimSpace(defused.Replace(m.title()+"\n"+strings.Join(m.lines(), "\n")) + "\n" + m.Link)
	r := request{body: marshal(body)}
	if secret != "" {
		millis := strconv.FormatInt(now.UnixMilli(), 10)
		r.query = url.Values{"timestamp": {millis}, "sign": {base64.StdEncoding.EncodeToString(sign(secret, millis+"\n"+secret))}}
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
	body.Type, post.Title = "post", defused.Replace(m.title())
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

// robotAnswer is DingTalk's or Feishu's. Both refuse a message with status 200.
type robotAnswer struct {
	DingTalk  *int `json:"errcode"`
	Feishu    *int `json:"code"`
	OldFeishu *int `json:"StatusCode"`
}

func readRobotAnswer(body []byte) (answer robotAnswer) {
	if json.Unmarshal(body, &answer) != nil {
		return robotAnswer{}
	}
	if answer.Feishu == nil {
		answer.Feishu = answer.OldFeishu
	}
	return answer
}

func dingTalkObjection(status int, body []byte) error {
	return robotObjection("DingTalk", status, readRobotAnswer(body).DingTalk, map[int]string{
		310000: "the secret, the clock, the keyword or this machine's address does not meet the robot's security settings",
		300001: "the URL's token is wrong", 300005: "the URL's token is wrong", 400101: "the URL's token is wrong",
		130101: "too many messages", 410100: "too many messages",
	})
}

func feishuObjection(status int, body []byte) error {
	return robotObjection("Feishu", status, readRobotAnswer(body).Feishu, map[int]string{
		19001: "the URL's token is wrong", 19021: "the secret or the clock is wrong", 19022: "this machine's address is not allowed",
		19024: "the message has none of the robot's keywords", 11232: "too many messages",
	})
}

func robotObjection(service string, status int, code *int, meanings map[int]string) error {
	switch {
	case code == nil && isSuccess(status):
		return fmt.Errorf("the answer is not one of %s's", service)
	case code == nil || *code == 0:
		return nil
	case meanings[*code] != "":
		return fmt.Errorf("%s's error %d: %s", service, *code, meanings[*code])
	default:
		return fmt.Errorf("%s's error %d", service, *code)
	}
}
