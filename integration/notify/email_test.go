//go:build integration

package notify

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const mailPassword = "open-sesame"

// mailbox is an SMTP server that takes mail from those who sign in, which it allows only over TLS.
type mailbox struct {
	// keys is the job's email block, and trust the key that makes it trust the server.
	keys, trust string

	mu    sync.Mutex
	mails []string
	// refusals has the codes with which a recipient is refused, one for each attempt.
	refusals map[string][]int
}

// newMailbox takes a value of the key tls.
func newMailbox(t *testing.T, security string) *mailbox {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	config := &tls.Config{Certificates: lender.TLS.Certificates}
	file := filepath.Join(t.TempDir(), "ca.pem")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	err = errors.Join(err, os.WriteFile(file,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	box := &mailbox{
		trust: fmt.Sprintf("ca_file = %q", file),
		keys: fmt.Sprintf(`host = "127.0.0.1", port = %s, tls = %s, user = job, password = %s,
		from = "Spillway <job@example.com>", to = ["one@example.com", "two@example.com"]`, port, security, mailPassword),
	}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{box: box}, nil }))
	server.ErrorLog = log.New(io.Discard, "", 0)
	switch security {
	case "STARTTLS":
		server.TLSConfig = config
	case "IMPLICIT":
		listener = tls.NewListener(listener, config)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = listener.Close() })
	return box
}

func (box *mailbox) received() []string {
	box.mu.Lock()
	defer box.mu.Unlock()
	return slices.Clone(box.mails)
}

type session struct {
	box      *mailbox
	signedIn bool
	to       []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }
func (s *session) Reset()                   { s.to = nil }
func (s *session) Logout() error            { return nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.signedIn = user == "job" && password == mailPassword
		if !s.signedIn {
			return errors.New("it is not " + password)
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	if codes := s.box.refusals[to]; len(codes) > 0 {
		s.box.refusals[to] = codes[1:]
		return &smtp.SMTPError{Code: codes[0], Message: "not for this mailbox"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	letter, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	subject, badSubject := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
	body, err := io.ReadAll(quotedprintable.NewReader(letter.Body))
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	s.box.mails = append(s.box.mails,
		fmt.Sprintf("%s\nSubject: %s\nBcc: %s\n%s", s.to, subject, letter.Header.Get("Bcc"), body))
	return errors.Join(badSubject, err)
}

func TestTheGroupSendsOneMailThoughItsWebhookIsDown(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 2)
	box := newMailbox(t, "STARTTLS")
	g.refusing.Store(true)
	g.start(e2e.Job{
		Source: "schema = auto, format = maxwell_json",
		Env: fmt.Sprintf("sink_error_handler { alerts = [{ records = 2, action = NOTIFY }] }, notify.email { %s, %s }",
			box.keys, box.trust),
	})
	g.Produce(inserts("订单\r\nBcc: x@example.com", 2, bad)...)
	e2e.Eventually(t, "a mail and a failed post",
		func() bool { return len(box.received()) > 0 && g.turnedAway.Load() > 0 })
	g.refusing.Store(false)
	g.await(1, "alert")
	g.stop("alert")
	mails := box.received()
	e2e.Equal(t, "mails", len(mails), 1)
	e2e.Contains(t, "the mail", mails[0], "[one@example.com two@example.com]",
		"Subject: Spillway job "+g.Name+": too many bad rows (shop.订单 ", "\nBcc: \n", "2 of 2 rows rejected", "2 × BAD_VALUE",
		"http://localhost:7745/jobs/"+g.Name)
	e2e.Equal(t, "a payload in the mail", strings.Contains(mails[0], payload), false)
}

func TestCheckSendsATestToEachChannel(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Embedded(t), 1)
	implicit := newMailbox(t, "IMPLICIT")
	plain := newMailbox(t, "NONE")
	check := func(keys ...string) e2e.Result {
		g.writeJob(e2e.Job{Env: "notify.email { " + strings.Join(keys, ", ") + " }"})
		return g.Run("check", "--notify")
	}
	g.WriteJob(e2e.Job{})
	g.Run("check", "--notify").Expect(2, "env.notify")

	check(implicit.keys, implicit.trust).Expect(0, "notify webhook", "notify email", "a test was sent")
	g.Run("check").Expect(0)
	e2e.EqualList(t, "the events", g.events(), "test")

	check(implicit.keys).Expect(1, "notify email", "certificate")
	check(plain.keys, "tls = STARTTLS").Expect(1, "STARTTLS")
	g.refusing.Store(true)
	output := check(implicit.keys, implicit.trust, "password = wrong-word").Expect(1, "HTTP 503", "it is not ***").Output()
	e2e.Equal(t, "a secret in the report", strings.Contains(output, hookSecret) || strings.Contains(output, "wrong-word"),
		false)
	e2e.Equal(t, "mails", len(implicit.received())+len(plain.received()), 1)
}
