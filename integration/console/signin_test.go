//go:build integration

package console_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

// signIn returns the value of a new session's cookie.
func (c client) signIn() string {
	c.t.Helper()
	return c.send(http.MethodPost, "/login", "token="+operatorToken).expect(http.StatusSeeOther).Cookies()[0].Value
}

// in sends a session's cookie, whose name has the console's port in it.
func (c client) in(session string) client {
	port := c.root[strings.LastIndex(c.root, ":")+1:]
	return c.with("Cookie", "spillway"+port+"="+session)
}

func TestSigningOutEndsTheSessionOnEveryConsole(t *testing.T) {
	t.Parallel()
	s := finishedJob(t, embedded(t), withTokens, 1)
	one := serve(t, s)
	other := serve(t, s)
	ended := one.signIn()
	kept := one.signIn()
	other.in(ended).get("/stats").expect(http.StatusOK)

	other.in(ended).send(http.MethodPost, "/logout", "").expect(http.StatusSeeOther)
	for _, console := range []client{one, other, serve(t, s)} {
		console.in(ended).get("/stats").expect(http.StatusUnauthorized)
		console.in(kept).get("/stats").expect(http.StatusOK)
	}
}

func TestSessionsBeginAndEndWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	s := finishedJob(t, e2e.Options{Kafka: e2e.FakeKafka(t), NoRedis: true}, withTokens, 1)
	direct := serve(t, s)
	proxy := faults.NewProxy(t, s.Address)
	s.Address = proxy.Address()
	s.WriteJob(e2e.Job{Env: withTokens})
	cutOff := serve(t, s)
	const needsNoDatabase = "/api/v1/openapi.yaml"

	before := cutOff.signIn()
	proxy.Refuse(true)
	proxy.Cut()
	during := cutOff.signIn()
	for _, session := range []string{before, during} {
		cutOff.in(session).page(needsNoDatabase).expect(http.StatusOK)
		cutOff.in(session).send(http.MethodPost, "/logout", "").expect(http.StatusSeeOther)
		cutOff.in(session).page(needsNoDatabase).expect(http.StatusUnauthorized)
	}
	proxy.Refuse(false)
	e2e.Eventually(t, "the other console to learn of the sign-out", func() bool {
		return direct.in(before).page(needsNoDatabase).StatusCode == http.StatusUnauthorized
	})
}

func TestGuessesAtATokenAreLimited(t *testing.T) {
	t.Parallel()
	s := finishedJob(t, embedded(t), withTokens, 1)
	for way, try := range map[string]func(c client, token string) answer{
		"form":   func(c client, token string) answer { return c.send(http.MethodPost, "/login", "token="+token) },
		"header": func(c client, token string) answer { return c.as(token).get("/stats") },
	} {
		console := serve(t, s)
		session := console.signIn()
		for i := range 10 {
			try(console, fmt.Sprint("wrong-", i)).expect(http.StatusUnauthorized)
		}
		try(console, "one-more").expect(http.StatusTooManyRequests, "Too many wrong tokens")
		// Any other answer would tell the right token from a wrong one.
		refused := try(console, operatorToken).expect(http.StatusTooManyRequests)
		e2e.Equal(t, way+": Retry-After is set", refused.Header.Get("Retry-After") != "", true)
		console.in(session).get("/stats").expect(http.StatusOK)
		console.page("/healthz").expect(http.StatusOK)
	}
}

func TestTheConsoleServesTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil)
	browser := lender.Client()
	lender.Close()
	browser.CheckRedirect = withoutRedirects.CheckRedirect
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	certFile := write("CERTIFICATE", lender.Certificate().Raw)
	keyFile := write("PRIVATE KEY", key)

	s := e2e.New(t, embedded(t))
	s.Exec("CREATE TABLE t (id int)")
	for keys, mistake := range map[string]string{
		"":                                      "cert_file",
		fmt.Sprintf("cert_file = %q", certFile): "no private key",
	} {
		s.WriteJob(e2e.Job{Env: "http.tls { " + keys + " }"})
		s.Run("check").Expect(2, mistake)
	}

	env := fmt.Sprintf("http { listen = 0, tls { cert_file = %q, key_file = %q } }", certFile, keyFile)
	s.WriteJob(e2e.Job{Streaming: true, Env: withTokens + env})
	for _, console := range []client{connect(t, s.StartMember(), s.Name), serve(t, s)} {
		e2e.Contains(t, "the console's address", console.root, "https://")
		welcome, err := browser.Post(console.root+"/login", "", strings.NewReader("token="+operatorToken))
		must(t, err)
		must(t, welcome.Body.Close())
		e2e.Equal(t, "the cookie is for TLS only", welcome.Cookies()[0].Secure, true)

		console.root = strings.Replace(console.root, "https", "http", 1)
		console.page("/healthz").expect(http.StatusBadRequest)
	}
}
