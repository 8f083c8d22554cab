package bearer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/retry"
)

// Client gets tokens by OAuth's client credentials grant.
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
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, DisableKeepAlives: true}
	web := &http.Client{
		Transport:     javaTransport{client: c, next: transport},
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
			lifetime := lifetimeOf(granted, asked)
			token = granted.AccessToken
			renewAt = asked.Add(lifetime / 5 * 4)
			endsAt = asked.Add(lifetime)
		} else if !now().Before(endsAt) {
			return "", err
		}
		return token, nil
	}
}

func (c Client) request(ctx context.Context, web *http.Client) (*oauth2.Token, error) {
	grant := clientcredentials.Config{
		TokenURL:     c.Endpoint.String(),
		ClientID:     c.ID,
		ClientSecret: c.Secret,
		AuthStyle:    oauth2.AuthStyleInHeader,
	}
	if c.Scope != "" {
		grant.Scopes = []string{c.Scope}
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, web))
	if err != nil {
		return nil, c.redact(err)
	}
	return token, nil
}

// errorCodes are those of RFC 6749. Any other text of the endpoint's might echo the request.
var errorCodes = []string{
	"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type",
	"invalid_scope", "access_denied",
}

// redact rewords an error of package oauth2, which quotes the whole URL and the endpoint's answer. It marks one that
// waiting will not cure as permanent.
func (c Client) redact(err error) error {
	shown := c.Endpoint.Scheme + "://" + c.Endpoint.Host + c.Endpoint.Path
	if unreached, ok := errors.AsType[*url.Error](err); ok {
		err = transient(shown, unreached.Err)
		if certs.Refused(err) {
			return retry.Permanent(err)
		}
		return err
	}
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	if !refused || refusal.Response.StatusCode == http.StatusOK {
		return transient(shown, errors.New("the answer has no access_token"))
	}
	status := refusal.Response.StatusCode
	reason := http.StatusText(status)
	if slices.Contains(errorCodes, refusal.ErrorCode) {
		reason = refusal.ErrorCode
	}
	err = transient(shown, fmt.Errorf("HTTP %d, %s", status, reason))
	mayPass := status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout ||
		status == http.StatusTooManyRequests
	if !mayPass {
		return retry.Permanent(err)
	}
	return err
}

// javaTransport lets package oauth2 work with the endpoints that Kafka's Java client works with. That client sends
// the id and the secret unescaped, reads any answer as JSON, and does not mind an expires_in such as 3600.0.
type javaTransport struct {
	client Client
	next   http.RoundTripper
}

var fractionalSeconds = regexp.MustCompile(`("expires_in"\s*:\s*"?\d+)\.\d+`)

func (t javaTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept", "application/json")
	if !t.client.Escape {
		request.SetBasicAuth(t.client.ID, t.client.Secret)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBytes))
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Header.Set("Content-Type", "application/json")
	response.Body = io.NopCloser(bytes.NewReader(fractionalSeconds.ReplaceAll(body, []byte("$1"))))
	return response, nil
}

// lifetimeOf is what the endpoint's answer says, else what the token does if it is a JWT.
func lifetimeOf(token *oauth2.Token, now time.Time) time.Duration {
	const longest = 24 * 60 * 60
	// Package oauth2 has just added expires_in, a whole number of seconds, to the real clock.
	if stated := time.Until(token.Expiry).Round(time.Second); stated > 0 {
		return min(stated, longest*time.Second)
	}
	parts := strings.Split(token.AccessToken, ".")
	if len(parts) != 3 {
		return unknownLifetime
	}
	var claims struct {
		End float64 `json:"exp"`
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(text, &claims) != nil || claims.End <= 0 {
		return unknownLifetime
	}
	return time.Duration(min(claims.End-float64(now.Unix()), longest)) * time.Second
}
