package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var slackErrors = []string{
	"action_prohibited",
	"channel_is_archived",
	"channel_not_found",
	"invalid_blocks",
	"invalid_payload",
	"invalid_token",
	"no_active_hooks",
	"no_service",
	"no_service_id",
	"no_team",
	"no_text",
	"posting_to_general_channel_denied",
	"rate_limited",
	"team_disabled",
}

func slackObjection(status int, body []byte) error {
	if word := strings.TrimSpace(string(body)); slices.Contains(slackErrors, word) {
		return errors.New(word)
	}
	return commonObjection(status, body)
}

// answerBody has the members in which receivers report an error, many of them with status 200.
type answerBody struct {
	ErrCode    *int
	Code       *int
	StatusCode *int
	OK         *bool
	Success    *bool
}

// readAnswer leaves out a member of another type, and reads the rest.
func readAnswer(body []byte) answerBody {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(body, &members) // an answer that is no object has none
	return answerBody{
		ErrCode:    member[int](members["errcode"]),
		Code:       member[int](members["code"]),
		StatusCode: member[int](members["StatusCode"]),
		OK:         member[bool](members["ok"]),
		Success:    member[bool](members["success"]),
	}
}

// member also takes a value in quotes.
func member[T int | bool](text json.RawMessage) *T {
	var value *T
	if json.Unmarshal(bytes.Trim(text, `"`), &value) != nil {
		return nil
	}
	return value
}

// commonObjection judges the answer of a receiver of any kind, so it takes only what can have no other meaning.
func commonObjection(_ int, body []byte) error {
	answer := readAnswer(body)
	switch {
	case answer.ErrCode != nil && *answer.ErrCode != 0 && !isSuccess(*answer.ErrCode):
		return fmt.Errorf("the answer has errcode %d", *answer.ErrCode)
	case answer.Code != nil && isErrorCode(*answer.Code):
		return fmt.Errorf("the answer has code %d", *answer.Code)
	case answer.OK != nil && !*answer.OK, answer.Success != nil && !*answer.Success:
		return errors.New("the answer says that the message was not taken")
	}
	return nil
}

// isErrorCode knows HTTP's errors and Feishu's. Other numbers, such as 1 and 10000, mean success to some receivers.
func isErrorCode(code int) bool {
	const feishuFirst, feishuLast = 19000, 19999
	return code < 0 || code >= http.StatusBadRequest && code < 600 || code >= feishuFirst && code <= feishuLast
}

func dingTalkObjection(status int, body []byte) error {
	return robotObjection("DingTalk", status, readAnswer(body).ErrCode, map[int]string{
		310000: "the secret, the clock, the keyword or this machine's address does not meet the robot's security settings",
		300001: "the URL's token is wrong", 300005: "the URL's token is wrong", 400101: "the URL's token is wrong",
		130101: "too many messages", 410100: "too many messages",
	})
}

func weComObjection(status int, body []byte) error {
	return robotObjection("WeCom", status, readAnswer(body).ErrCode, map[int]string{
		93000: "the URL's key is wrong, or the robot has been removed", 45009: "too many messages",
	})
}

func feishuObjection(status int, body []byte) error {
	answer := readAnswer(body)
	return robotObjection("Feishu", status, cmp.Or(answer.Code, answer.StatusCode), map[int]string{
		19001: "the URL's token is wrong",
		19021: "the secret or the clock is wrong",
		19022: "this machine's address is not allowed",
		19024: "the message has none of the robot's keywords",
		11232: "too many messages",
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
