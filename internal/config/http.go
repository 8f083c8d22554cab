package config

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
)

const (
	// soleTokenName is who the holder of env.http.token is in the activity log.
	soleTokenName   = "operator"
	safeTokenLength = 16
	maxTokenName    = 64
)

// HTTP is env.http: where the console is served, and to whom.
type HTTP struct {
	// Listen is empty unless the job's members serve the console.
	Listen Address
	// Hosts are more names that the console goes by, in lower case.
	Hosts []string
	// With no Tokens, whoever can connect is an operator.
	Tokens []Token
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Equal reports whether two consoles would be reached and signed in to in the same way.
func (h HTTP) Equal(other HTTP) bool {
	return h.Listen == other.Listen && slices.Equal(h.Hosts, other.Hosts) && slices.Equal(h.Tokens, other.Tokens) &&
		slices.EqualFunc(h.certificates(), other.certificates(), bytes.Equal)
}

func (h HTTP) certificates() [][]byte {
	if h.TLS == nil {
		return nil
	}
	return h.TLS.Certificates[0].Certificate
}

// Token lets its holder into the console.
type Token struct {
	Name     string
	Secret   secret.Text
	Operator bool
}

// Address is a host and a port to listen on. No host means every interface, and port 0 a free port.
type Address string

// UnmarshalText also takes a port alone, which is on loopback.
func (a *Address) UnmarshalText(text []byte) error {
	host, port, err := net.SplitHostPort(string(text))
	if err != nil {
		host = "127.0.0.1"
		port = string(text)
	}
	_, badPort := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	isHost := notIP == nil || host == "" || hostName.MatchString(host)
	if badPort != nil || !isHost {
		return errors.New(`must be a port, or a host and a port such as "127.0.0.1:7745"`)
	}
	*a = Address(net.JoinHostPort(strings.ToLower(host), port))
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return []byte(a), nil }

// Host returns the address without its port.
func (a Address) Host() string {
	host, _, _ := net.SplitHostPort(string(a))
	return host
}

// IsLoopback reports whether only this machine can connect to the address.
func (a Address) IsLoopback() bool {
	ip, _ := netip.ParseAddr(a.Host())
	return ip.IsLoopback() || a.Host() == "localhost"
}

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	// headerSafe is what an Authorization header carries unchanged.
	headerSafe = regexp.MustCompile(`^[!-~]+$`)
)

type httpOptions struct {
	Listen Address       `key:"listen"`
	Hosts  []string      `key:"hosts"`
	Token  *secret.Text  `key:"token"`
	Tokens []*hocon.Node `key:"tokens" split:"false"`
	TLS    *hocon.Node   `key:"tls"`
}

type serverTLSOptions struct {
	Certificate *hocon.Node `key:"cert_file"`
	Key         *hocon.Node `key:"key_file"`
	Password    secret.Text `key:"key_password"`
}

type tokenOptions struct {
	Name  string      `key:"name" required:"true" help:"the activity log shows it"`
	Token secret.Text `key:"token" required:"true"`
	Role  string      `key:"role" enum:"READ_ONLY,OPERATOR" default:"READ_ONLY"`
}

// readHTTP reads env.http. An unknown key is an error and not a warning, because with a misspelt token the console
// would ask for none.
func (l *loader) readHTTP(block *hocon.Node) {
	var options httpOptions
	if block == nil || !l.Decode(block, &options, l.Fail) {
		return
	}
	settings := &l.job.HTTP
	settings.Listen = options.Listen
	if options.TLS != nil {
		settings.TLS = l.serverTLS(options.TLS)
	}
	for _, host := range options.Hosts {
		if !hostName.MatchString(host) {
			l.Fail(
				hocon.At(block, "hosts").Errorf("must be names such as spillway.example.com, with no scheme, port or wildcard"),
			)
		}
		settings.Hosts = append(settings.Hosts, strings.ToLower(host))
	}
	if options.Token != nil {
		l.addToken(block, Token{Name: soleTokenName, Secret: *options.Token, Operator: true})
	}
	for _, entry := range options.Tokens {
		var token tokenOptions
		if l.Decode(entry, &token, l.Fail) {
			l.addToken(entry, Token{Name: token.Name, Secret: token.Token, Operator: token.Role == "OPERATOR"})
		}
	}
	if options.Token != nil || len(options.Tokens) > 0 {
		return
	}
	const addToken = "add token = ${SPILLWAY_TOKEN}"
	if options.Listen != "" && !options.Listen.IsLoopback() {
		l.Fail(
			hocon.At(block, "listen").
				Errorf("is open to other machines, so it needs a token").
				Suggest("%s, or listen on 127.0.0.1", addToken),
		)
	} else if len(options.Hosts) > 0 {
		l.Fail(
			hocon.At(block, "hosts").Errorf("opens the console to other machines, so it needs a token").Suggest("%s", addToken),
		)
	}
}

func (l *loader) serverTLS(block *hocon.Node) *tls.Config {
	var options serverTLSOptions
	if !l.Decode(block, &options, l.Fail) {
		return nil
	}
	if certs.SettingsAt(options.Certificate) == nil {
		l.Fail(block.Missing("cert_file").Suggest("name the console's certificate, or remove tls"))
		return nil
	}
	certificates := certs.ReadIdentity(l.Report, certs.SettingsAt(options.Certificate, options.Key), "",
		options.Password.Reveal())
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: certificates}
}

func (l *loader) addToken(block *hocon.Node, token Token) {
	known := l.job.HTTP.Tokens
	secret := token.Secret.Reveal()
	nameNode := hocon.At(block, "name")
	secretNode := hocon.At(block, "token")
	switch {
	case strings.TrimSpace(token.Name) == "",
		utf8.RuneCountInString(token.Name) > maxTokenName,
		strings.ContainsFunc(token.Name, unicode.IsControl):
		l.Fail(nameNode.Errorf("must have 1 to %d printable characters", maxTokenName))
	case slices.ContainsFunc(known, func(other Token) bool { return other.Name == token.Name }):
		l.Fail(nameNode.Errorf("is the name of another token"))
	case secret == "":
		l.Fail(secretNode.Errorf("must not be empty"))
	case !l.IsFilledIn(secretNode, secret):
	case !headerSafe.MatchString(secret):
		l.Fail(secretNode.Errorf("must be ASCII letters, digits and punctuation, with no space"))
	case slices.ContainsFunc(known, func(other Token) bool { return other.Secret == token.Secret }):
		l.Fail(secretNode.Errorf("is the same as another token, so the activity log could not tell who has used it"))
	case len(secret) < safeTokenLength:
		l.Warn(
			secretNode.Errorf("is short enough to guess").
				Suggest("use %d characters or more, as from openssl rand -hex 16", safeTokenLength),
		)
	}
	l.job.HTTP.Tokens = append(l.job.HTTP.Tokens, token)
}
