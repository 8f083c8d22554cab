// Package msk logs in to Amazon MSK with IAM, in the two ways that its brokers take.
package msk

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/spillway/spillway/internal/awsiam"
)

const userAgent = "spillway"

// IAM is the mechanism AWS_MSK_IAM, which sends the parts of a signed request as JSON.
type IAM struct{ Signer *awsiam.Signer }

func (IAM) Name() string { return "AWS_MSK_IAM" }

func (m IAM) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	signed, err := m.Signer.ConnectToBroker(ctx, host)
	if err != nil {
		return nil, nil, err
	}
	fields := map[string]string{"version": "2020_10_22", "host": host, "user-agent": userAgent}
	for name, values := range signed.Query() {
		fields[strings.ToLower(name)] = values[0]
	}
	payload, err := json.Marshal(fields)
	return session{}, payload, err
}

// session has nothing to add: a broker that refuses does so with an error code.
type session struct{}

func (session) Challenge([]byte) (done bool, answer []byte, err error) { return true, nil, nil }

// Bearer is the mechanism OAUTHBEARER, with a signed request as its token.
type Bearer struct{ Signer *awsiam.Signer }

func (Bearer) Name() string { return "OAUTHBEARER" }

func (m Bearer) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	signed, err := m.Signer.ConnectToRegion(ctx, host)
	if err != nil {
		return nil, nil, err
	}
	token := base64.RawURLEncoding.EncodeToString([]byte(signed.String() + "&User-Agent=" + userAgent))
	return oauth.Auth{Token: token}.AsMechanism().Authenticate(ctx, address)
}
