package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/db/jdbc"
	"github.com/spillway/spillway/internal/hocon"

	"github.com/spillway/spillway/internal/db"
)

// tlsModes has the values of sslMode in both drivers, in lower case and with dashes.
var tlsModes = map[string]jdbc.TLSMode{
	"disabled":        jdbc.TLSDisabled,
	"disable":         jdbc.TLSDisabled,
	"false":           jdbc.TLSDisabled,
	"0":               jdbc.TLSDisabled,
	"preferred":       jdbc.TLSPreferred,
	"required":        jdbc.TLSRequired,
	"trust":           jdbc.TLSRequired,
	"verify-ca":       jdbc.TLSVerifyCA,
	"verify-identity": jdbc.TLSVerifyIdentity,
	"verify-full":     jdbc.TLSVerifyIdentity,
	"true":            jdbc.TLSVerifyIdentity,
	"1":               jdbc.TLSVerifyIdentity,
}

var (
	tlsVersionParameters = []string{"tlsVersions", "enabledTLSProtocols", "enabledSslProtocolSuites"}

	trustStoreParameters = []string{"serverSslCert", "trustCertificateKeyStoreUrl", "trustStore"}

	// storeParameters are the others about stores. A store's type is told by its content.
	storeParameters = strings.Fields(
		`trustCertificateKeyStoreType trustCertificateKeyStorePassword trustStoreType trustStorePassword
		clientCertificateKeyStoreUrl clientCertificateKeyStoreType clientCertificateKeyStorePassword keyStore keyStoreType
		keyStorePassword keyPassword`,
	)

	// javaTLSParameters name cipher suites and plugins, which only Java has.
	javaTLSParameters = []string{"tlsCiphersuites", "enabledSSLCipherSuites", "tlsSocketType"}

	tlsParameterNames = slices.Concat(
		tlsVersionParameters,
		trustStoreParameters,
		storeParameters,
		javaTLSParameters,
		strings.Fields(`sslMode useSSL
		requireSSL verifyServerCertificate trustServerCertificate disableSslHostnameVerification
		allowPublicKeyRetrieval serverRSAPublicKeyFile`),
	)
)

// applyServerKey reads where the key comes from that encrypts the password on a connection without TLS.
func (d *Driver) applyServerKey(u *jdbc.URL, given jdbc.Parameters) {
	if p, ok := given["allowPublicKeyRetrieval"]; ok {
		d.FetchServerKey = u.Bool(p)
	}
	for _, setting := range given.Stores("serverRSAPublicKeyFile") {
		content, ok := certs.Content(u.Report, setting)
		if !ok {
			return
		}
		key, err := certs.RSAPublicKey(content)
		if err != nil {
			u.Fail(setting.Errorf("%v", err).Suggest("copy public_key.pem from the server's data folder"))
		}
		d.ServerKey = key
	}
}

func (d *Driver) applyTLS(u *jdbc.URL, database *db.Settings, given jdbc.Parameters) {
	mode := tlsMode(u, given)
	d.applyServerKey(u, given)
	trustStores := given.Stores(trustStoreParameters...)
	if trustStores == nil && mode == jdbc.TLSVerifyCA {
		u.Fail(given.First("sslMode", "verifyServerCertificate", "disableSslHostnameVerification").Errorf(certs.TrustsAnyone).
			Suggest("name the server's own authority with serverSslCert, or use sslMode=VERIFY_IDENTITY"))
	}
	if trustStores != nil && mode < jdbc.TLSVerifyCA {
		u.Warn(
			trustStores[0].Errorf("is ignored, because the server is not verified").
				Suggest("use sslMode=VERIFY_CA or VERIFY_IDENTITY"),
		)
	}
	if mode == jdbc.TLSDisabled {
		return
	}
	for _, name := range javaTLSParameters {
		if p, ok := given[name]; ok {
			u.Fail(hocon.NotSupported(p.Node, p.Subject()).Suggest("remove it"))
		}
	}

	u.Secure(database, mode, trustStores,
		cmp.Or(given["trustCertificateKeyStorePassword"].Value, given["trustStorePassword"].Value))
	database.TLS.Certificates = certs.ReadIdentity(u.Report, given.Stores("clientCertificateKeyStoreUrl", "keyStore"),
		cmp.Or(given["clientCertificateKeyStorePassword"].Value, given["keyStorePassword"].Value), given["keyPassword"].Value)
	for _, name := range tlsVersionParameters {
		if p, ok := given[name]; ok {
			database.TLS.MinVersion, database.TLS.MaxVersion = certs.ReadVersions(u.Report, p.Value, p.Errorf)
		}
	}
}

// tlsMode follows the URL's own driver where the two read the older parameters differently.
func tlsMode(u *jdbc.URL, given jdbc.Parameters) jdbc.TLSMode {
	mariadb := u.Scheme == "mariadb"
	if p, ok := given["sslMode"]; ok {
		mode, known := tlsModes[strings.ReplaceAll(strings.ToLower(p.Value), "_", "-")]
		if !known {
			u.Fail(p.Errorf("must be one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY"))
		}
		return mode
	}
	is := func(name string, value bool) bool {
		p, ok := given[name]
		return ok && u.Bool(p) == value
	}
	hasAuthority := given.Stores(trustStoreParameters...) != nil
	switch {
	case is("useSSL", false):
		if is("requireSSL", true) {
			u.Fail(given["requireSSL"].Errorf("contradicts useSSL=false").Suggest("replace both with sslMode"))
		}
		return jdbc.TLSDisabled
	case is("verifyServerCertificate", true):
		return jdbc.TLSVerifyCA
	case hasAuthority || mariadb && is("useSSL", true):
		if is("trustServerCertificate", true) || is("verifyServerCertificate", false) {
			return jdbc.TLSRequired
		}
		if is("disableSslHostnameVerification", true) {
			return jdbc.TLSVerifyCA
		}
		return jdbc.TLSVerifyIdentity
	case is("requireSSL", true):
		return jdbc.TLSRequired
	case mariadb:
		return jdbc.TLSDisabled
	}
	return jdbc.TLSPreferred
}
