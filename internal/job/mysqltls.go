package job

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// tlsMode says how much of TLS a connection insists on.
type tlsMode int

const (
	tlsDisabled tlsMode = iota
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// tlsModes has the values of sslMode in both drivers, in lower case and with dashes.
var tlsModes = map[string]tlsMode{
	"disabled": tlsDisabled, "disable": tlsDisabled, "false": tlsDisabled, "0": tlsDisabled,
	"preferred": tlsPreferred,
	"required":  tlsRequired, "trust": tlsRequired,
	"verify-ca":       tlsVerifyCA,
	"verify-identity": tlsVerifyIdentity, "verify-full": tlsVerifyIdentity, "true": tlsVerifyIdentity, "1": tlsVerifyIdentity,
}

var (
	tlsVersionParameters = []string{"tlsVersions", "enabledTLSProtocols", "enabledSslProtocolSuites"}

	// javaTLSParameters name key stores and cipher suites, which only Java reads.
	javaTLSParameters = strings.Fields(`trustCertificateKeyStoreUrl trustCertificateKeyStoreType
		trustCertificateKeyStorePassword clientCertificateKeyStoreUrl clientCertificateKeyStoreType
		clientCertificateKeyStorePassword trustStore trustStoreType trustStorePassword keyStore keyStoreType
		keyStorePassword keyPassword tlsCiphersuites enabledSSLCipherSuites tlsSocketType`)

	tlsParameterNames = slices.Concat(tlsVersionParameters, javaTLSParameters, strings.Fields(`sslMode useSSL
		requireSSL verifyServerCertificate trustServerCertificate disableSslHostnameVerification serverSslCert
		allowPublicKeyRetrieval`))
)

// tlsParameters are a connection's security settings, by their spelling in tlsParameterNames.
type tlsParameters map[string]parameter

func (t tlsParameters) take(p parameter) bool {
	name, ok := hocon.Choose(p.name, tlsParameterNames)
	if ok {
		t[name] = p
	}
	return ok
}

func (l *loader) applyTLS(database *Database, mariadb bool, given tlsParameters) {
	mode := l.tlsMode(mariadb, given)
	if p, ok := given["allowPublicKeyRetrieval"]; ok && !l.boolean(p) && mode < tlsRequired {
		l.fail(notSupported(p.node, "allowPublicKeyRetrieval=false without TLS").Suggest("add sslMode=REQUIRED, or remove it"))
	}
	if p, ok := given["serverSslCert"]; ok && mode < tlsVerifyCA {
		l.warn(p.errorf("is ignored, because the server is not verified").Suggest("use sslMode=VERIFY_CA or VERIFY_IDENTITY"))
	}
	if mode == tlsDisabled {
		return
	}
	for _, name := range javaTLSParameters {
		if p, ok := given[name]; ok {
			l.fail(notSupported(p.node, p.subject()).Suggest("remove it; serverSslCert takes the authority's certificate as PEM"))
		}
	}

	authority, hasAuthority := given["serverSslCert"]
	l.secure(database, mode, authority, hasAuthority)
	for _, name := range tlsVersionParameters {
		if p, ok := given[name]; ok {
			database.TLS.MinVersion, database.TLS.MaxVersion = l.tlsVersions(p)
		}
	}
}

// secure gives a connection TLS. Without an authority of its own it trusts the system's.
func (l *loader) secure(database *Database, mode tlsMode, authority parameter, hasAuthority bool) {
	host, _, _ := net.SplitHostPort(database.Address)
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: mode < tlsVerifyIdentity}
	if hasAuthority && mode >= tlsVerifyCA {
		config.RootCAs = l.authorities(authority)
	}
	if mode == tlsVerifyCA {
		config.VerifyConnection = verifyChain(config.RootCAs)
	}
	database.TLS, database.TLSOptional = config, mode == tlsPreferred
}

// tlsMode follows the URL's own driver where the two read the older parameters differently.
func (l *loader) tlsMode(mariadb bool, given tlsParameters) tlsMode {
	if p, ok := given["sslMode"]; ok {
		mode, known := tlsModes[strings.ReplaceAll(strings.ToLower(p.value), "_", "-")]
		if !known {
			l.fail(p.errorf("must be one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY"))
		}
		return mode
	}
	is := func(name string, value bool) bool {
		p, ok := given[name]
		return ok && l.boolean(p) == value
	}
	_, hasAuthority := given["serverSslCert"]
	switch {
	case is("useSSL", false):
		if is("requireSSL", true) {
			l.fail(given["requireSSL"].errorf("contradicts useSSL=false").Suggest("replace both with sslMode"))
		}
		return tlsDisabled
	case is("verifyServerCertificate", true):
		return tlsVerifyCA
	case hasAuthority || mariadb && is("useSSL", true):
		if is("trustServerCertificate", true) || is("verifyServerCertificate", false) {
			return tlsRequired
		}
		if is("disableSslHostnameVerification", true) {
			return tlsVerifyCA
		}
		return tlsVerifyIdentity
	case is("requireSSL", true):
		return tlsRequired
	case mariadb:
		return tlsDisabled
	}
	return tlsPreferred
}

// authorities reads a PEM text or the path of a file with one.
func (l *loader) authorities(p parameter) *x509.CertPool {
	const form = "give the path of a PEM file, or its text"
	text := []byte(p.value)
	if !strings.Contains(p.value, "-----BEGIN") {
		var err error
		if text, err = hocon.ReadFile(strings.TrimPrefix(p.value, "file:")); err != nil {
			l.fail(p.errorf("names a file that %s", mistakesIn(err, p.node)[0].Message).Suggest(form))
			return nil
		}
	}
	pool := x509.NewCertPool()
	// A text that is indented with the rest of the job file is not PEM until that is undone.
	if !pool.AppendCertsFromPEM(pemLineStart.ReplaceAll(text, nil)) {
		l.fail(p.errorf("holds no certificate").Suggest(form))
	}
	return pool
}

var pemLineStart = regexp.MustCompile(`(?m)^[ \t]+`)

// verifyChain checks who signed the server's certificate, but not whose it is. Nil roots are the system's.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the server sent no certificate")
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func (l *loader) tlsVersions(p parameter) (lowest, highest uint16) {
	listed := strings.FieldsFunc(strings.ToLower(p.value), func(r rune) bool { return strings.ContainsRune(",; ", r) })
	lowest, highest = tls.VersionTLS13, tls.VersionTLS12
	if slices.Contains(listed, "tlsv1.2") {
		lowest = tls.VersionTLS12
	}
	if slices.Contains(listed, "tlsv1.3") {
		highest = tls.VersionTLS13
	}
	if lowest > highest {
		l.fail(p.errorf("must list TLSv1.2 or TLSv1.3"))
	}
	return lowest, highest
}
