package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/spillway/spillway/internal/secret"
)

type mailer struct {
	Email
	// only, unless nil, has the recipients that are still to get a mail.
	only []string
}

func (e mailer) mail(ctx context.Context, m *Message) error {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(e.From), letter.To(e.To...)); err != nil {
		return err
	}
	letter.Subject(m.title())
	letter.SetDateWithValue(m.Time)
	letter.SetMessageIDWithValue(m.ID + "@spillway")
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(mail.TypeTextPlain, strings.Join(append(m.lines(), m.Link), "\n")+"\n")

	session, err := e.connect(ctx)
	if err != nil {
		return e.safe(ctx, err)
	}
	defer func() { _ = session.Quit() }() // the mail is delivered, or not, whatever goes wrong afterwards
	return e.submit(ctx, session, letter)
}

// submit sends to the recipients that the server takes. The library would send to none if it refused one.
func (e mailer) submit(ctx context.Context, session *smtp.Client, letter *mail.Msg) error {
	sender, err := letter.GetSender(false)
	if err != nil {
		return err
	}
	if err := session.Mail(sender); err != nil {
		return e.safe(ctx, err)
	}
	recipients, err := letter.GetRecipients()
	if err != nil {
		return err
	}
	var refusals, deferred []string
	taken := false
	for _, recipient := range recipients {
		if e.only != nil && !slices.Contains(e.only, recipient) {
			continue
		}
		err := session.Rcpt(recipient)
		if err == nil {
			taken = true
			continue
		}
		if !errors.As(err, new(*textproto.Error)) {
			return e.safe(ctx, err)
		}
		refusals = append(refusals, fmt.Sprintf("not taken for %s: %v", recipient, err))
		if !isPermanent(err) {
			deferred = append(deferred, recipient)
		}
	}
	refused := e.safe(ctx, errors.New(strings.Join(refusals, "; ")))
	switch {
	case !taken && deferred == nil:
		return unfitError{refused}
	case !taken:
		return refused
	}

	err = writeMail(session, letter)
	switch {
	case isPermanent(err):
		return unfitError{e.safe(ctx, err)}
	case err != nil:
		return e.safe(ctx, err)
	case deferred != nil:
		e.only = deferred
		return &partialError{error: refused, retry: e.mail}
	case refusals != nil:
		return &partialError{error: refused}
	}
	return nil
}

func writeMail(session *smtp.Client, letter *mail.Msg) error {
	body, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := letter.WriteTo(body); err != nil {
		return err
	}
	return body.Close()
}

// isPermanent reports whether the server has answered with a code of the class 5xx.
func isPermanent(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code >= 500
}

// safe returns an error that can be shown: one line, with no password in it.
func (e mailer) safe(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return withoutAddress(ctx.Err())
	case e.Password != "":
		return errors.New(oneLine(strings.ReplaceAll(err.Error(), e.Password.Reveal(), "***")))
	default:
		return errors.New(oneLine(err.Error()))
	}
}

// connect returns a session that is signed in, and is closed when ctx ends.
func (e mailer) connect(ctx context.Context) (*smtp.Client, error) {
	// The library heeds a context only while it dials.
	dial := func(dialing context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(dialing, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if e.ImplicitTLS {
			return tls.Client(conn, e.TLS), nil
		}
		return conn, nil
	}
	options := []mail.Option{mail.WithPort(e.Port), mail.WithDialContextFunc(dial), mail.WithTLSPolicy(mail.NoTLS)}
	if e.TLS != nil && !e.ImplicitTLS {
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory), mail.WithTLSConfig(e.TLS))
	}
	if e.User != "" {
		options = append(options, mail.WithSMTPAuthCustom(&signIn{user: e.User, password: e.Password}))
	}
	host := e.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	client, err := mail.NewClient(host, options...)
	if err != nil {
		return nil, err
	}
	return client.DialToSMTPClientWithContext(ctx)
}

// signIn uses PLAIN, or LOGIN on a server that lacks it.
type signIn struct {
	smtp.Auth
	user     string
	password secret.Text
}

func (s *signIn) Start(server *smtp.ServerInfo) (string, []byte, error) {
	s.Auth = smtp.PlainAuth("", s.user, s.password.Reveal(), server.Name, false)
	if !slices.Contains(server.Auth, "PLAIN") {
		s.Auth = smtp.LoginAuth(s.user, s.password.Reveal(), server.Name, false)
	}
	return s.Auth.Start(server)
}
