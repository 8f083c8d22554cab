package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const maxAnswer = 16 << 10

// webClient follows no redirect, which would turn the POST into a GET or take it somewhere else.
var webClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type webhook Webhook

// request is what a preset makes of a message.
type request struct {
	body   []byte
	query  url.Values
	header http.Header
}

// preset is one kind of receiver.
type preset struct {
	request func(m *Message, secret string, now time.Time) request
	// objection finds an error in an answer's body, and quotes nothing that could be an echo of the URL.
	objection func(status int, body []byte) error
}

var presets = map[Preset]preset{
	PresetJSON:     {jsonRequest, commonObjection},
	PresetSlack:    {slackRequest, slackObjection},
	PresetDingTalk: {dingTalkRequest, dingTalkObjection},
	PresetFeishu:   {feishuRequest, feishuObjection},
	PresetWeCom:    {weComRequest, weComObjection},
}

func (w webhook) post(ctx context.Context, m *Message) error {
	preset := presets[w.Preset]
	made := preset.request(m, w.Secret.Reveal(), time.Now())
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL.Reveal(), bytes.NewReader(made.body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	if len(made.query) > 0 && post.URL.RawQuery != "" {
		post.URL.RawQuery += "&"
	}
	post.URL.RawQuery += made.query.Encode()
	if made.header != nil {
		post.Header = made.header
	}
	post.Header.Set("Content-Type", "application/json; charset=utf-8")
	post.Header.Set("User-Agent", "Spillway")
	answer, err := webClient.Do(post)
	if err != nil {
		return withoutAddress(err)
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(answer.Body, maxAnswer)) // a preset that needs the body objects to a broken one
	return judgeAnswer(answer.StatusCode, preset.objection(answer.StatusCode, body))
}

func judgeAnswer(status int, objection error) error {
	if isSuccess(status) {
		return objection
	}
	err := fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	if objection != nil {
		err = fmt.Errorf("%w: %w", err, objection)
	}
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return unfitError{err}
	}
	return err
}

func isSuccess(status int) bool {
	return status >= http.StatusOK && status < http.StatusMultipleChoices
}

func marshal[Body any](body Body) []byte {
	text, _ := json.Marshal(body) // texts and flags always encode
	return text
}
