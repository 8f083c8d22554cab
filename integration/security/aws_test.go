//go:build integration

package security

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	region   = "eu-west-1"
	userKey  = "AKIAUSER"
	roleKey  = "ASIAROLE"
	role     = "arn:aws:iam::123456789012:role/etl"
	roleOnly = "AKIAMAYONLYASSUME"
	// Real ones have these signs too, and each must be escaped in its own way.
	secretKey    = secret + "/key+"
	sessionToken = secret + "/session+token=="
)

// account stands in for IAM and STS. It checks Signature Version 4 with none of AWS's code.
type account struct {
	pki
	sts string
	// failures is how many requests STS has yet to answer with 503.
	failures, requests atomic.Int32
}

func startAccount(t *testing.T, p pki) *account {
	a := &account{pki: p}
	server := httptest.NewServer(http.HandlerFunc(a.assumeRole))
	t.Cleanup(server.Close)
	a.sts = server.URL
	p.write("aws-config", "")
	p.write("aws-credentials", "[etl]\naws_access_key_id = "+userKey+"\naws_secret_access_key = "+secretKey+"\n")
	return a
}

// env gives a process a key, or none, and keeps it from every source of credentials but these files and this STS.
func (a *account) env(key string, more ...string) []string {
	env := []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + a.sts, "AWS_ENDPOINT_URL_STS=" + a.sts,
		"AWS_CONFIG_FILE=" + a.path("aws-config"), "AWS_SHARED_CREDENTIALS_FILE=" + a.path("aws-credentials"),
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false", "AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_DEFAULT_REGION=",
		"AWS_SESSION_TOKEN=", "AWS_MAX_ATTEMPTS=1", "AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secretKey,
	}
	return append(env, more...)
}

// signedRequest is what a signature is checked against.
type signedRequest struct {
	service, canonical, credential, time, sessionToken, signature string
}

// signer returns the access key that has signed.
func (r signedRequest) signer() (string, error) {
	key, scope, _ := strings.Cut(r.credential, "/")
	at, err := time.Parse("20060102T150405Z", r.time)
	switch {
	case err != nil || time.Since(at).Abs() > 5*time.Minute:
		return "", errors.New("the signature is not of now")
	case scope != r.time[:8]+"/"+region+"/"+r.service+"/aws4_request":
		return "", errors.New("the signature is for another region or service")
	case !slices.Contains([]string{userKey, roleKey, roleOnly}, key), (key == roleKey) != (r.sessionToken == sessionToken):
		return "", errors.New("the key is unknown")
	}
	mac := []byte("AWS4" + secretKey)
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.time, scope, sha256.Sum256([]byte(r.canonical)))
	for _, part := range append(strings.Split(scope, "/"), text) {
		hash := hmac.New(sha256.New, mac)
		hash.Write([]byte(part))
		mac = hash.Sum(nil)
	}
	if fmt.Sprintf("%x", mac) != r.signature {
		return "", errors.New("the signature does not match")
	}
	return key, nil
}

// checkPresigned checks the query of a request for a host's root, which is the form of every login.
func checkPresigned(service, action, host string, query url.Values) error {
	signature := query.Get("X-Amz-Signature")
	query.Del("X-Amz-Signature")
	seconds, _ := strconv.Atoi(query.Get("X-Amz-Expires"))
	if query.Get("Action") != action || query.Get("X-Amz-Algorithm") != "AWS4-HMAC-SHA256" ||
		query.Get("X-Amz-SignedHeaders") != "host" || seconds < 1 || seconds > 900 {
		return errors.New("the request is not one to connect")
	}
	key, err := signedRequest{
		service: service,
		canonical: fmt.Sprintf("GET\n/\n%s\nhost:%s\n\nhost\n%x", strings.ReplaceAll(query.Encode(), "+", "%20"), host,
			sha256.Sum256(nil)),
		credential:   query.Get("X-Amz-Credential"),
		time:         query.Get("X-Amz-Date"),
		sessionToken: query.Get("X-Amz-Security-Token"),
		signature:    signature,
	}.signer()
	if key == roleOnly {
		return errors.New("the key may not connect")
	}
	return err
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

func (a *account) assumeRole(w http.ResponseWriter, r *http.Request) {
	a.requests.Add(1)
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", code, secret)
	}
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		refuse(http.StatusForbidden, "MissingAuthenticationToken")
		return
	}
	r.Header.Set("Host", r.Host)
	canonical := "POST\n/\n\n"
	for name := range strings.SplitSeq(parts[2], ";") {
		canonical += name + ":" + r.Header.Get(name) + "\n"
	}
	_, err := signedRequest{
		service:    "sts",
		canonical:  fmt.Sprintf("%s\n%s\n%x", canonical, parts[2], sha256.Sum256(body)),
		credential: parts[1],
		time:       r.Header.Get("X-Amz-Date"),
		signature:  parts[3],
	}.signer()
	switch {
	case a.failures.Add(-1) >= 0:
		refuse(http.StatusServiceUnavailable, "ServiceUnavailable")
	case err != nil:
		refuse(http.StatusForbidden, "SignatureDoesNotMatch")
	case form.Get("Action") != "AssumeRole" || form.Get("RoleArn") != role || form.Get("ExternalId") != secret ||
		form.Get("RoleSessionName") != "nightly":
		refuse(http.StatusForbidden, "AccessDenied")
	default:
		fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId>"+
			"<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration>"+
			"</Credentials></AssumeRoleResult></AssumeRoleResponse>",
			roleKey, secretKey, sessionToken, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	}
}

// gate runs a stand-in on an address, and returns that address. For each client, admit speaks the protocol up to the
// end of the login, and returns the client's side of it, or nil. All that follows is the real server's.
func gate(t *testing.T, address, behind string, admit func(client, server net.Conn) net.Conn) string {
	listener, err := net.Listen("tcp", address)
	must(t, err)
	var running sync.WaitGroup
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", behind)
		if err != nil {
			return
		}
		defer server.Close()
		admitted := admit(client, server)
		if admitted == nil {
			return
		}
		running.Go(func() {
			_, _ = io.Copy(admitted, server) // An error is the connection's end.
			_ = client.Close()
		})
		_, _ = io.Copy(server, admitted)
	}
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}
