// Package registry reads and registers schemas in a Confluent-compatible schema registry.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"
)

const defaultTimeout = 10 * time.Second

// Config says where a registry is and how to log in.
type Config struct {
	// URLs are tried in order. A user and password in one apply unless User or Token is set.
	URLs           []string
	User, Password string
	Token          string
	// TLS is nil for the system's authorities and no client certificate.
	TLS *tls.Config
	// Timeout bounds one request. Zero is 10 seconds.
	Timeout time.Duration
	// ReplicaLag is how long an unknown id is asked for again, in case a replica has yet to learn it.
	ReplicaLag time.Duration
}

// Client is safe for concurrent use. Its errors never hold a password or a token.
type Client struct {
	// apis has one client for each URL, since one for all would pass on to the next only if it had no answer at all.
	apis     []endpoint
	address  string
	cache    cache
	fetches  singleflight.Group
	patience patience
}

type endpoint struct {
	*sr.Client
	address string
	// apicurio is that registry's own API, and nil for any other.
	apicurio *sr.Client
}

// New checks the configuration and makes no request.
func New(c Config) (*Client, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New("must name a registry")
	}
	addresses := make([]string, len(c.URLs))
	for i, written := range c.URLs {
		address, err := url.Parse(written)
		isHTTP := err == nil && (address.Scheme == "http" || address.Scheme == "https")
		// An @ past the host is a password with a bare / ? or # in it, part of which would pass for the host.
		if !isHTTP || address.Host == "" || hasStrayAt(address) {
			return nil, errors.New("is not an http or https URL")
		}
		if address.User != nil && c.User == "" && c.Token == "" {
			c.User = address.User.Username()
			c.Password, _ = address.User.Password()
		}
		address.User = nil
		addresses[i] = address.String()
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = c.TLS
	options := []sr.ClientOpt{
		sr.UserAgent("spillway"),
		sr.HTTPClient(&http.Client{Transport: transport, Timeout: cmp.Or(c.Timeout, defaultTimeout)}),
		sr.BearerToken(c.Token),
	}
	if c.User != "" {
		options = append(options, sr.BasicAuth(c.User, c.Password))
	}
	client := &Client{address: addresses[0], cache: newCache(), patience: patience{full: c.ReplicaLag}}
	for _, address := range addresses {
		api, err := sr.NewClient(append(options, sr.URLs(address))...)
		if err != nil {
			return nil, err
		}
		apicurio, err := newApicurio(address, options)
		if err != nil {
			return nil, err
		}
		client.apis = append(client.apis, endpoint{Client: api, address: address, apicurio: apicurio})
	}
	return client, nil
}

// ask tries each URL until one succeeds. It returns a "not found" only if all of them say so, since one that is
// failing may be the only one that knows.
func (c *Client) ask(action string, request func(endpoint) error) error {
	var outage, notFound error
	for _, api := range c.apis {
		err := request(api)
		switch {
		case err == nil:
			return nil
		case isNotFound(err):
			notFound = err
		case outage == nil:
			outage = api.failure(action, err)
		}
	}
	return cmp.Or(outage, notFound)
}

// String returns the first URL, without credentials.
func (c *Client) String() string { return c.address }

// Ping checks that a registry answers and takes the credentials.
func (c *Client) Ping(ctx context.Context) error {
	return c.ask("connect", func(api endpoint) error {
		_, err := api.SupportedTypes(ctx)
		if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.StatusCode == http.StatusNotFound {
			// Older registries list no types, but all can say whether they have a schema.
			_, err = api.SchemaByID(ctx, 1)
		}
		if isNotFound(err) {
			return nil
		}
		return err
	})
}

// RegisterAvro returns the id of an Avro schema, which it adds to the subject unless it is there.
func (c *Client) RegisterAvro(ctx context.Context, subject, schema string) (uint32, error) {
	const assigned = -1
	var id int
	err := c.ask("register a schema under "+subject, func(api endpoint) (err error) {
		id, err = api.RegisterSchema(ctx, subject, sr.Schema{Schema: schema, Type: sr.TypeAvro}, assigned, assigned)
		if err == nil && id <= 0 {
			err = errors.New("the answer has no id")
		}
		if isNotFound(err) { // ask would hand its body on
			err = errors.New("the registry answers that it has no such schema")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return uint32(id), nil
}

// isNotFound tells the registry's own answer from the 404 of a proxy or a wrong path.
func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	notInConfluent := ok && refusal.StatusCode == http.StatusNotFound && refusal.ErrorCode == sr.ErrSchemaNotFound.Code
	return notInConfluent || isNotInApicurio(err)
}

// failure leaves out the body of a refusal, in which a proxy may repeat the request's credentials.
func (e endpoint) failure(action string, err error) error {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		status := fmt.Sprintf("HTTP %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
		if known := refusal.SchemaError(); known != nil {
			status += " (" + known.Description + ")"
		}
		err = errors.New(status)
	}
	return fmt.Errorf("schema registry %s: %s: %w", e.address, action, err)
}

func hasStrayAt(address *url.URL) bool {
	return strings.Contains(address.Path+address.RawQuery+address.Fragment, "@")
}
