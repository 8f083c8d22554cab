package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/spillway/spillway/internal/job"
)

type mailer job.Email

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

	err := e.submit(ctx, letter)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return withoutAddress(ctx.Err())
	case e.Password != "":
		return errors.New(oneLine(strings.ReplaceAll(err.Error(), e.Password.Reveal(), "***")))
	default:
		return errors.New(oneLine(err.Error()))
	}
}

func (e mailer) submit(ctx context.Context, letter *mail.Msg) error {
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
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return err
	}
	err = client.SendWithSMTPClient(session, letter)
	_ = client.CloseWithSMTPClient(session)
	if letter.IsDelivered() {
		return nil // whatever went wrong afterwards
	}
	return err
}

// signIn uses PLAIN, or LOGIN on a server that lacks it.
type signIn struct {
	smtp.Auth
	user     string
	password job.Secret
}

func (s *signIn) Start(server *smtp.ServerInfo) (string, []byte, error) {
	if s.Auth = smtp.PlainAuth("", s.user, s.password.Reveal(), server.Name, false); !slices.Contains(server.Auth, "PLAIN") {
		s.Auth = smtp.LoginAuth(s.user, s.password.Reveal(), server.Name, false)
	}
	return s.Auth.Start(server)
}
