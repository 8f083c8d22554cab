//go:build integration

package security

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	keylessTable = "CREATE TABLE t (id int NOT NULL)"
	good, bad    = `{"id":1}`, `{"id":null}`
	// secret is in every password and token, right or wrong, so that one search finds any leak.
	secret = "hunter2"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect is Result.Expect for output that must hold no secret.
func expect(t *testing.T, r e2e.Result, exit int, says ...string) {
	t.Helper()
	if output := r.Expect(exit, says...).Output(); strings.Contains(output, secret) {
		t.Errorf("the output has a secret:\n%s", output)
	}
}

// expectRefusal runs a job that would wait for ever if it took the refusal for an outage.
func expectRefusal(t *testing.T, s *e2e.Sandbox, j e2e.Job, cause string, env ...string) {
	t.Helper()
	j.Env += "\noutage_timeout = forever"
	s.WriteJob(j)
	expect(t, runWith(t, s, env, "run"), 1, cause)
}

// runWith is Sandbox.Run with more environment variables.
func runWith(t *testing.T, s *e2e.Sandbox, env []string, command string, flags ...string) e2e.Result {
	t.Helper()
	return e2e.Start(t, e2e.Command{Args: append([]string{command, s.JobFile}, flags...), Env: env, Dir: s.Dir}).Wait()
}

// expectRun runs a job that must write a good row, and send a bad one to its topic of letters.
func expectRun(t *testing.T, s *e2e.Sandbox, j e2e.Job, env ...string) {
	t.Helper()
	s.Produce(good, bad)
	s.WriteJob(j)
	expect(t, runWith(t, s, env, "run"), 0)
	e2e.Equal(t, "rows", s.Count("t"), 1)
	e2e.Equal(t, "letters", len(s.Letters()), 1)
}

// pki is a folder with NAME.crt and NAME.key for: ca; server, which is 127.0.0.1; misnamed, which is not;
// client; expired; and stranger, which signs itself and so is another authority too.
type pki struct {
	t      *testing.T
	folder string
}

func newPKI(t *testing.T) pki {
	t.Helper()
	p := pki{t, t.TempDir()}
	ca := p.issue("ca", x509.Certificate{IsCA: true}, nil)
	p.issue("stranger", x509.Certificate{IsCA: true}, nil)
	p.issue("server", x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &ca)
	p.issue("misnamed", x509.Certificate{DNSNames: []string{"elsewhere.example"}}, &ca)
	p.issue("client", x509.Certificate{}, &ca)
	p.issue("expired", x509.Certificate{NotAfter: time.Now().Add(-time.Minute)}, &ca)
	return p
}

func (p pki) issue(name string, template x509.Certificate, by *tls.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(p.t, err)
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.BasicConstraintsValid = true
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if by == nil {
		by = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &template, by.Leaf, key.Public(), by.PrivateKey)
	must(p.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(p.t, err)
	p.write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	p.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	p.write(name+".pem", p.read(name+".key")+p.read(name+".crt"))
	return p.pair(name)
}

func (p pki) path(name string) string { return filepath.Join(p.folder, name) }

func (p pki) write(name, content string) {
	must(p.t, os.WriteFile(p.path(name), []byte(content), 0o600))
}

func (p pki) read(name string) string {
	content, err := os.ReadFile(p.path(name))
	must(p.t, err)
	return string(content)
}

func (p pki) pair(name string) tls.Certificate {
	pair, err := tls.LoadX509KeyPair(p.path(name+".crt"), p.path(name+".key"))
	must(p.t, err)
	return pair
}

// A PEM block is matched whole, because its base64 may spell PW.
var markOrPEM = regexp.MustCompile(`(?s)-----BEGIN.*?-----END|@|PW`)

// fill puts the folder in place of @, and the secret in place of PW.
func (p pki) fill(text string) string {
	return markOrPEM.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "@":
			return p.folder + "/"
		case "PW":
			return secret
		}
		return match
	})
}

// convert makes stores with the tools that users make theirs with.
func (p pki) convert(lines ...string) {
	p.t.Helper()
	for _, line := range lines {
		words := strings.Fields(p.fill(line))
		command := exec.Command(words[0], words[1:]...)
		command.Dir = p.folder
		if output, err := command.CombinedOutput(); err != nil {
			p.t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
}
