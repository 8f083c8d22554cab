package awsiam

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"

	"github.com/spillway/spillway/internal/secret"
)

// hashOfNothing is the SHA-256 of an empty body.
const hashOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// ConnectToBroker returns a signed request to connect to one broker of MSK.
func (s *Signer) ConnectToBroker(ctx context.Context, broker string) (*url.URL, error) {
	keys, region, err := s.credentials(ctx, broker)
	if err != nil {
		return nil, err
	}
	return signConnect(ctx, keys, region, broker)
}

// ConnectToRegion returns a signed request to connect to MSK in a broker's region.
func (s *Signer) ConnectToRegion(ctx context.Context, broker string) (*url.URL, error) {
	keys, region, err := s.credentials(ctx, broker)
	if err != nil {
		return nil, err
	}
	return signConnect(ctx, keys, region, "kafka."+region+".amazonaws.com")
}

// signConnect only signs. The request is never sent: a broker gets it as a password.
func signConnect(ctx context.Context, keys aws.Credentials, region, host string) (*url.URL, error) {
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {"900"}}
	request := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "https", Host: host, Path: "/", RawQuery: query.Encode()},
		Header: http.Header{},
	}
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, keys, request, hashOfNothing, "kafka-cluster", region, time.Now())
	if err != nil {
		return nil, err
	}
	return url.Parse(signed)
}

// DatabaseToken returns a user's password for the RDS server at host:port. It is good for 15 minutes.
func (s *Signer) DatabaseToken(ctx context.Context, address, user string) (secret.Text, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	keys, region, err := s.credentials(ctx, host)
	if err != nil {
		return "", err
	}
	token, err := auth.BuildAuthToken(ctx, address, region, user, credentials.StaticCredentialsProvider{Value: keys})
	return secret.Text(token), err
}
