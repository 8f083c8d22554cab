// Package bearer gets the tokens of SASL OAUTHBEARER. No error of its own quotes a secret or a token.
package bearer

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	maxBytes = 1 << 20
	// unknownLifetime is taken for a token that does not say when it ends.
	unknownLifetime = time.Minute
)

// Source returns a token that is good now.
type Source func(context.Context) (string, error)

// File reads the token at each login, so that another process may renew it.
func File(path string) Source {
	return func(context.Context) (string, error) {
		token, err := readToken(path)
		if err != nil {
			return "", transient("file:"+path, err)
		}
		return token, nil
	}
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes))
	token := strings.TrimSpace(string(content))
	if err == nil && (token == "" || len(content) == maxBytes) {
		err = errors.New("the file is empty, or has a mebibyte or more")
	}
	return token, err
}

// transient returns a net.Error, which the consumer waits out.
func transient(from string, err error) error {
	return &url.Error{Op: "get an OAuth token from", URL: from, Err: err}
}
