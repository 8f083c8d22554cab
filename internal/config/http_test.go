package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const longToken = "0123456789abcdef"

func httpBlock(keys string) file {
	return file{env: "http { " + strings.ReplaceAll(keys, "TOKEN", longToken) + " }"}
}

func TestHTTPListensOnLoopbackWithoutAToken(t *testing.T) {
	for written, want := range map[string]Address{
		`8080`: "127.0.0.1:8080", `"127.0.0.2:0"`: "127.0.0.2:0", `"[::1]:80"`: "[::1]:80", `"LocalHost:80"`: "localhost:80",
	} {
		if got := mustParse(t, httpBlock("listen = "+written)).HTTP.Listen; got != want {
			t.Errorf("listen = %s: got %s, want %s", written, got, want)
		}
	}
}

func TestHTTPTokens(t *testing.T) {
	j := mustParse(t, httpBlock(`listen = ":80", hosts = [Spillway.Example.com], token = aTOKEN,
		tokens = [{ name = on-call, token = bTOKEN, role = operator }, { name = support, token = cTOKEN }]`))
	want := []Token{
		{"operator", "a" + longToken, true},
		{"on-call", "b" + longToken, true},
		{"support", "c" + longToken, false},
	}
	if !slices.Equal(j.HTTP.Tokens, want) || !slices.Equal(j.HTTP.Hosts, []string{"spillway.example.com"}) ||
		len(j.Warnings) > 0 {
		t.Errorf("got %+v and the warnings %q", j.HTTP, j.Warnings)
	}
	if printed := fmt.Sprintf("%+v %#v", j.HTTP, j.HTTP); strings.Contains(printed, longToken) {
		t.Errorf("a token is printed: %s", printed)
	}
	if got := mustParse(t, httpBlock("token = hunter2")).Warnings; len(got) != 1 || strings.Contains(got[0], "hunter2") {
		t.Errorf("a short token gives the warnings %q", got)
	}
}

func TestHTTPMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		`listen = ":80"`:                       "env.http.listen: is open to other machines, so it needs a token",
		`listen = "0.0.0.0:80", tokens = []`:   "needs a token",
		`listen = "[::]:80", token = null`:     "needs a token",
		`listen = "localhost.example.com:80"`:  "needs a token",
		`hosts = [spillway.example.com]`:       "needs a token",
		`listen = ":80", token = ""`:           "must not be empty",
		`listen = ":80", token = "${token}"`:   "pass it with -i",
		`listen = localhost`:                   "must be a port, or a host and a port",
		`listen = 65536`:                       "must be a port",
		`listen = "http://localhost:80"`:       "must be a port",
		`tokne = TOKEN`:                        "did you mean token?",
		`token = "TOKEN é"`:                    "must be ASCII",
		`token = TOKEN, hosts = ["*.example"]`: "no scheme, port or wildcard",
		`tokens = [TOKEN]`:                     "must be a block",
		`tokens = [{ token = TOKEN }]`:         "name: is required",

		`tokens = [{ name = " ", token = TOKEN }]`:                              "printable characters",
		`tokens = [{ name = a, token = TOKEN, role = admin }]`:                  "must be one of READ_ONLY, OPERATOR",
		`tokens = [{ name = a, token = aTOKEN }, { name = a, token = bTOKEN }]`: "the name of another token",
		`token = TOKEN, tokens = [{ name = a, token = TOKEN }]`:                 "the same as another token",
	} {
		text := httpBlock(keys).String()
		expectOneMistake(t, text, want)
		if _, err := parse(text); err != nil && strings.Contains(err.Error(), longToken) {
			t.Errorf("%s: the error quotes the token: %v", keys, err)
		}
	}
}
