package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/db"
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

	trustStoreParameters = []string{"serverSslCert", "trustCertificateKeyStoreUrl", "trustStore"}

	// storeParameters are the others about stores. A store's type is told by its content.
	storeParameters = strings.Fields(`trustCertificateKeyStoreType trustCertificateKeyStorePassword trustStoreType trustStorePassword
		clientCertificateKeyStoreUrl clientCertificateKeyStoreType clientCertificateKeyStorePassword keyStore keyStoreType
		keyStorePassword keyPassword`)

	// javaTLSParameters name cipher suites and plugins, which only Java has.
	javaTLSParameters = []string{"tlsCiphersuites", "enabledSSLCipherSuites", "tlsSocketType"}

	tlsParameterNames = slices.Concat(tlsVersionParameters, trustStoreParameters, storeParameters, javaTLSParameters, strings.Fields(`sslMode useSSL
		requireSSL verifyServerCertificate trustServerCertificate disableSslHostnameVerification
		allowPublicKeyRetrieval serverRSAPublicKeyFile`))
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

// first returns the first of some parameters that is given.
func (t tlsParameters) first(names ...string) parameter {
	for _, name := range names {
		if p, ok := t[name]; ok {
			return p
		}
	}
	return parameter{}
}

// trustsAnyone describes a check of the authority alone, against the system's list. Public authorities sign for anybody.
const trustsAnyone = "would accept any publicly issued certificate, whatever its name"

// applyServerKey reads where the key comes from that encrypts the password on a connection without TLS.
func (l *loader) applyServerKey(database *db.Settings, given tlsParameters) {
	if p, ok := given["allowPublicKeyRetrieval"]; ok {
		database.FetchServerKey = l.boolean(p)
	}
	for _, setting := range given.stores("serverRSAPublicKeyFile") {
		content, ok := l.storeContent(setting)
		if !ok {
			return
		}
		key, err := certs.RSAPublicKey(content)
		if err != nil {
			l.fail(setting.errorf("%v", err).Suggest("copy public_key.pem from the server's data folder"))
		}
		database.ServerKey = key
	}
}

func (l *loader) applyTLS(database *db.Settings, mariadb bool, given tlsParameters) {
	mode := l.tlsMode(mariadb, given)
	l.applyServerKey(database, given)
	trustStores := given.stores(trustStoreParameters...)
	if trustStores == nil && mode == tlsVerifyCA {
		l.fail(given.first("sslMode", "verifyServerCertificate", "disableSslHostnameVerification").errorf(trustsAnyone).
			Suggest("name the server's own authority with serverSslCert, or use sslMode=VERIFY_IDENTITY"))
	}
	if trustStores != nil && mode < tlsVerifyCA {
		l.warn(trustStores[0].errorf("is ignored, because the server is not verified").Suggest("use sslMode=VERIFY_CA or VERIFY_IDENTITY"))
	}
	if mode == tlsDisabled {
		return
	}
	for _, name := range javaTLSParameters {
		if p, ok := given[name]; ok {
			l.fail(notSupported(p.node, p.subject()).Suggest("remove it"))
		}
	}

	l.secure(database, mode, trustStores, cmp.Or(given["trustCertificateKeyStorePassword"].value, given["trustStorePassword"].value))
	database.TLS.Certificates = l.identity(given.stores("clientCertificateKeyStoreUrl", "keyStore"),
		cmp.Or(given["clientCertificateKeyStorePassword"].value, given["keyStorePassword"].value), given["keyPassword"].value)
	for _, name := range tlsVersionParameters {
		if p, ok := given[name]; ok {
			database.TLS.MinVersion, database.TLS.MaxVersion = l.tlsVersions(p.value, p.errorf)
		}
	}
}

// secure gives a connection TLS. Without a trust store of its own it trusts the system's authorities.
func (l *loader) secure(database *db.Settings, mode tlsMode, trustStores []storeSetting, password string) {
	host, _, _ := net.SplitHostPort(database.Address)
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: mode < tlsVerifyCA}
	if mode >= tlsVerifyCA {
		config.RootCAs = l.authorities(trustStores, password)
	}
	if mode == tlsVerifyCA {
		certs.IgnoreName(config)
	}
	database.TLS = config
	database.TLSOptional = mode == tlsPreferred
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
	hasAuthority := given.stores(trustStoreParameters...) != nil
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
