package notify

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnErrorIsFoundInTheAnswerOfAnyReceiver(t *testing.T) {
	for body, isError := range map[string]bool{
		``: false, `thanks`: false, `[1]`: false, `{"errcode":0}`: false, `{"errcode":null}`: false, `{"errcode":200}`: false,
		`{"code":1,"msg":"success"}`: false, `{"code":200}`: false, `{"code":"OK","ok":true}`: false,
		`{"success":"yes"}`: false,

		`{"errcode":93000}`: true, `{"errcode":-1}`: true, `{"errcode":"40008","code":{}}`: true, `{"code":19002}`: true,
		`{"code":500}`: true, `{"ok":false}`: true, `{"success":false}`: true,
	} {
		if err := commonObjection(200, []byte(body)); (err != nil) != isError {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestAMessageForWeComIsCutToItsLimitAndKeepsItsLink(t *testing.T) {
	m := &Message{Job: "orders", Event: stalled, Link: "http://console/jobs/orders"}
	for range topCauses {
		m.Causes = append(m.Causes, Cause{Table: strings.Repeat("表", 100), Field: strings.Repeat("列", 100)})
	}
	var body textBody
	if err := json.Unmarshal(weComRequest(m, "", someTime).body, &body); err != nil {
		t.Fatal(err)
	}
	text := body.Text.Content
	if len(text) > weComMaxBytes || !utf8.ValidString(text) || !strings.HasSuffix(text, m.Link) {
		t.Errorf("got %d bytes: %s", len(text), text)
	}
}
