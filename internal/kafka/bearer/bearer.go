// Package bearer gets the tokens of SASL OAUTHBEARER. No error of its own quotes a secret or a token.
package bearer

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/retry"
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

// Client is one of OAuth's client credentials grant.
type Client struct {
	Endpoint          *url.URL
	ID, Secret, Scope string
	// Escape encodes the id and the secret as RFC 6749 says, which Java does only when told to.
	Escape  bool
	TLS     *tls.Config
	Timeout time.Duration
}

// Source keeps a token for four fifths of its life, and to its end while the endpoint fails.
func (c Client) Source() Source { return c.source(time.Now) }

func (c Client) source(now func() time.Time) Source {
	web := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       c.Timeout,
	}
	var mu sync.Mutex
	var token string
	var renewAt, endsAt time.Time
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		asked := now()
		if asked.Before(renewAt) {
			return token, nil
		}
		granted, err := c.request(ctx, web)
		if err == nil {
			lifetime := granted.lifetime(asked)
			token = granted.Token
			renewAt = asked.Add(lifetime / 5 * 4)
			endsAt = asked.Add(lifetime)
		} else if !now().Before(endsAt) {
			return "", err
		}
		return token, nil
	}
}

type answer struct {
	Token   string      `json:"access_token"`
	Seconds json.Number `json:"expires_in"`
	Error   string      `json:"error"`
}

// errorCodes are those of RFC 6749. Any other text of the endpoint's might echo the request.
var errorCodes = strings.Fields("invalid_request invalid_client invalid_grant unauthorized_client unsupported_grant_type invalid_scope access_denied")

func (c Client) request(ctx context.Context, web *http.Client) (granted answer, _ error) {
	shown := c.Endpoint.Scheme + "://" + c.Endpoint.Host + c.Endpoint.Path
	form := url.Values{"grant_type": {"client_credentials"}}
	if c.Scope != "" {
		form.Set("scope", c.Scope)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Endpoint.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return granted, retry.Permanent(transient(shown, errors.New("the URL cannot be used")))
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if c.Escape {
		c.ID = url.QueryEscape(c.ID)
		c.Secret = url.QueryEscape(c.Secret)
	}
	request.SetBasicAuth(c.ID, c.Secret)
	response, err := web.Do(request)
	if err != nil {
		if err = transient(shown, errors.Unwrap(err)); certs.Refused(err) { // the outer error has the whole URL
			err = retry.Permanent(err)
		}
		return granted, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxBytes)).Decode(&granted)
	status := response.StatusCode
	if status == http.StatusOK {
		if err != nil || granted.Token == "" {
			return granted, transient(shown, errors.New("the answer has no access_token"))
		}
		return granted, nil
	}
	reason := http.StatusText(status)
	if slices.Contains(errorCodes, granted.Error) {
		reason = granted.Error
	}
	err = transient(shown, fmt.Errorf("HTTP %d, %s", status, reason))
	if status < http.StatusInternalServerError && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
		err = retry.Permanent(err)
	}
	return granted, err
}

// lifetime is what the answer says, else what the token does if it is a JWT.
func (a answer) lifetime(now time.Time) time.Duration {
	const longest = 24 * 60 * 60
	if seconds, err := a.Seconds.Float64(); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longest) * float64(time.Second))
	}
	if parts := strings.Split(a.Token, "."); len(parts) == 3 {
		var claims struct {
			End float64 `json:"exp"`
		}
		if text, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(text, &claims) == nil && claims.End > 0 {
			return time.Duration(min(claims.End-float64(now.Unix()), longest)) * time.Second
		}
	}
	return unknownLifetime
}
