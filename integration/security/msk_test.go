//go:build integration

package security

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	franzaws "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// checkMSKLogin checks what a client sends to the broker at a host, under either mechanism.
func checkMSKLogin(mechanism, host string, login []byte) error {
	const service, action = "kafka-cluster", "kafka-cluster:Connect"
	if mechanism == "OAUTHBEARER" {
		match := regexp.MustCompile("^n,,\x01auth=Bearer ([\\w-]+)\x01\x01$").FindSubmatch(login)
		if match == nil {
			return errors.New("there is no token")
		}
		text, _ := base64.RawURLEncoding.DecodeString(string(match[1]))
		signed, err := url.Parse(string(text))
		if err != nil || signed.Host != "kafka."+region+".amazonaws.com" {
			return errors.New("the token is for another region")
		}
		query := signed.Query()
		query.Del("User-Agent")
		return checkPresigned(service, action, signed.Host, query)
	}
	var fields map[string]string
	if json.Unmarshal(login, &fields) != nil || fields["version"] != "2020_10_22" || fields["host"] != host {
		return errors.New("the login is of another version, or for another host")
	}
	query := url.Values{}
	for _, name := range strings.Fields(`Action X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires
		X-Amz-Security-Token X-Amz-SignedHeaders X-Amz-Signature`) {
		if value, ok := fields[strings.ToLower(name)]; ok {
			query.Set(name, value)
		}
	}
	return checkPresigned(service, action, host, query)
}

func readFrame(from io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(from, frame)
	return frame, err
}

func writeFrame(to io.Writer, frame []byte) error {
	_, err := to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	return err
}

// admitToMSK answers the requests of a login itself, and lets the broker answer the question about versions.
func admitToMSK(client, broker net.Conn) bool {
	var mechanism string
	for {
		frame, err := readFrame(client)
		if err != nil {
			return false
		}
		request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		request.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
		header := slices.Clone(frame[4:8])
		body := frame[10+binary.BigEndian.Uint16(frame[8:]):] // after the client's id
		if request.IsFlexible() {
			header = append(header, 0)
			body = body[1:]
		}
		if request.ReadFrom(body) != nil {
			return false
		}
		switch request := request.(type) {
		case *kmsg.ApiVersionsRequest:
			if writeFrame(broker, frame) != nil {
				return false
			}
			if frame, err = readFrame(broker); err != nil || writeFrame(client, frame) != nil {
				return false
			}
		case *kmsg.SASLHandshakeRequest:
			mechanism = request.Mechanism
			answer := kmsg.SASLHandshakeResponse{Version: request.Version}
			if mechanism != "AWS_MSK_IAM" && mechanism != "OAUTHBEARER" {
				answer.ErrorCode = kerr.UnsupportedSaslMechanism.Code
			}
			if writeFrame(client, answer.AppendTo(header)) != nil {
				return false
			}
		case *kmsg.SASLAuthenticateRequest:
			answer := kmsg.SASLAuthenticateResponse{Version: request.Version}
			refusal := checkMSKLogin(mechanism, "127.0.0.1", request.SASLAuthBytes)
			if refusal != nil {
				answer.ErrorCode = kerr.SaslAuthenticationFailed.Code
				answer.ErrorMessage = new(refusal.Error())
			} else if mechanism == "AWS_MSK_IAM" {
				answer.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
			}
			return writeFrame(client, answer.AppendTo(header)) == nil && refusal == nil
		default:
			return false
		}
	}
}

// Another client's logins show that the stand-in does not merely agree with Spillway.
func TestTheStandInForMSKJudgesAnotherClientsLogins(t *testing.T) {
	t.Parallel()
	const host = "b-1.shop.c2.kafka." + region + ".amazonaws.com"
	for key, passes := range map[string]bool{secretKey: true, secretKey + "x": false} {
		mechanism := franzaws.Auth{AccessKey: roleKey, SecretKey: key, SessionToken: sessionToken}.
			AsManagedStreamingIAMMechanism()
		_, login, err := mechanism.Authenticate(t.Context(), host+":9098") // It only signs.
		must(t, err)
		e2e.Equal(t, "the login passes", checkMSKLogin(mechanism.Name(), host, login) == nil, passes)
	}
}

func testMSK(t *testing.T, k securedKafka) {
	const (
		classes = "software.amazon.msk.auth.iam."
		iam     = saslOverTLS + "sasl.mechanism=AWS_MSK_IAM\nsasl.client.callback.handler.class=" + classes +
			"IAMClientCallbackHandler\nsasl.jaas.config=" + classes + "IAMLoginModule required "
		handler = ".callback.handler.class=" + classes + "IAMOAuthBearerLoginCallbackHandler\n"
		bearer  = saslOverTLS + "sasl.mechanism=OAUTHBEARER\nsasl.login" + handler + "sasl.client" + handler + jaas +
			"oauthbearer.OAuthBearerLoginModule required "
		asRole = `awsRoleArn="` + role + `" awsRoleSessionName="nightly" awsRoleExternalId="PW" `
	)
	a := startAccount(t, k.pki)
	secure := &tls.Config{Certificates: []tls.Certificate{k.pair("server")}}
	gate(t, k.msk, k.behindMSK, func(plain, broker net.Conn) net.Conn {
		if client := tls.Server(plain, secure); admitToMSK(client, broker) {
			return client
		}
		return nil
	})

	t.Run("every client", func(t *testing.T) { testEveryClientWith(t, k, k.msk, iam+";", a.env(userKey)...) })
	for name, c := range map[string]struct{ properties, key string }{
		"a profile":             {iam + `awsProfileName="etl";`, roleOnly},
		"a role":                {iam + asRole + `awsStsRegion="` + region + `";`, roleOnly},
		"a role with its key":   {iam + asRole + `awsRoleAccessKeyId="` + roleOnly + `" awsRoleSecretAccessKey="PW/key+";`, ""},
		"OAUTHBEARER":           {bearer + ";", userKey},
		"OAUTHBEARER in a role": {bearer + asRole + ";", roleOnly},
	} {
		t.Run(name, func(t *testing.T) { expectRun(t, k.sandbox(t, k.msk), k.job(c.properties), a.env(c.key)...) })
	}

	wrongSecret := a.env(userKey, "AWS_SECRET_ACCESS_KEY="+secret)
	for name, c := range map[string]struct {
		properties, cause string
		env               []string
	}{
		"a wrong secret":              {iam + ";", "the signature does not match", wrongSecret},
		"a wrong secret in a token":   {bearer + ";", "the signature does not match", wrongSecret},
		"a wrong secret for a role":   {iam + asRole + ";", "AssumeRole with SignatureDoesNotMatch", wrongSecret},
		"a key with no rights":        {iam + ";", "the key may not connect", a.env(roleOnly)},
		"a role that is refused":      {iam + `awsRoleArn="` + role + `";`, "AssumeRole with AccessDenied", a.env(userKey)},
		"a profile that is missing":   {iam + `awsProfileName="elt";`, "profile, elt", a.env(userKey)},
		"no credentials":              {iam + ";", "there are no credentials", a.env("")},
		"a role and no credentials":   {iam + asRole + ";", "there are no credentials", a.env("")},
		"another region":              {iam + ";", "for another region", a.env(userKey, "AWS_REGION=us-east-1")},
		"a name that shows no region": {iam + ";", "set AWS_REGION", a.env(userKey, "AWS_REGION=")},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, k.sandbox(t, k.msk), k.job(c.properties), c.cause, c.env...) })
	}

	t.Run("STS is asked only when needed, and waited for", func(t *testing.T) {
		s := k.sandbox(t, k.msk)
		j := k.job(iam + asRole + ";")
		s.WriteJob(j)
		a.requests.Store(0)
		expect(t, runWith(t, s, a.env(roleOnly), "check", "--offline"), 0)
		e2e.Equal(t, "requests of an offline check", a.requests.Load(), 0)
		a.failures.Store(3)
		expectRun(t, s, j, a.env(roleOnly)...)
		e2e.Equal(t, "requests of a run, of which three fail", a.requests.Load(), 4)
	})
}
