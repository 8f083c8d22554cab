package config

import (
	"crypto/tls"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
)

// kafkaSecurity is the part of kafka.config in which an unknown key is a mistake.
type kafkaSecurity struct {
	Security *hocon.Node `key:"security"`
	SSL      *hocon.Node `key:"ssl"`
	SASL     *hocon.Node `key:"sasl"`
}

type securityOptions struct {
	Protocol string `key:"protocol" enum:"PLAINTEXT,SSL,SASL_PLAINTEXT,SASL_SSL" default:"PLAINTEXT"`
}

type sslOptions struct {
	TrustStore    *hocon.Node `key:"truststore.location"`
	Trusted       *hocon.Node `key:"truststore.certificates"`
	TrustPassword secret.Text `key:"truststore.password"`
	KeyStore      *hocon.Node `key:"keystore.location"`
	Chain         *hocon.Node `key:"keystore.certificate.chain"`
	Key           *hocon.Node `key:"keystore.key"`
	StorePassword secret.Text `key:"keystore.password"`
	KeyPassword   secret.Text `key:"key.password"`

	Identification *string  `key:"endpoint.identification.algorithm"`
	Protocol       string   `key:"protocol" enum:"TLS,TLSv1.2,TLSv1.3"`
	Protocols      []string `key:"enabled.protocols"`

	// A store is read by its content, and Java's own managers do what Go does.
	TrustType    string `key:"truststore.type" enum:"JKS,PKCS12,PEM"`
	KeyType      string `key:"keystore.type" enum:"JKS,PKCS12,PEM"`
	TrustManager string `key:"trustmanager.algorithm" enum:"PKIX,SunX509"`
	KeyManager   string `key:"keymanager.algorithm" enum:"PKIX,SunX509,NewSunX509"`
	unsupportedSSL
}

type unsupportedSSL struct {
	Suites   *hocon.Node `key:"cipher.suites" instead:"remove it, and limit the suites on the brokers"`
	Provider *hocon.Node `key:"provider" instead:"Java classes cannot be loaded; remove it"`
	Engine   *hocon.Node `key:"engine.factory.class" instead:"Java classes cannot be loaded; remove it"`
	Random   *hocon.Node `key:"secure.random.implementation"`
}

// onUnknownSecurityKeys makes an unknown security key an error and not a warning, because the job would otherwise
// connect without the protection that was meant.
func (l *loader) onUnknownSecurityKeys(unknown ...*hocon.Error) {
	for _, key := range unknown {
		key.Message += ", and a security setting is never ignored"
		l.Fail(key)
	}
}

// secureKafka returns the options of TLS and SASL. The brokers are as they are written at servers.
func (l *loader) secureKafka(given kafkaSecurity, servers *hocon.Node, brokers []string) (options []kgo.Opt) {
	var security securityOptions
	if !l.Succeeds(func() { l.Decode(given.Security, &security, l.onUnknownSecurityKeys) }) {
		return nil
	}
	uses := func(layer string) bool { return strings.Contains(security.Protocol, layer) }
	for _, broker := range brokers {
		listener, _, named := strings.Cut(strings.ToUpper(broker), "://")
		lacks := func(layer string) bool { return strings.Contains(listener, layer) && !uses(layer) }
		if named && (lacks("SSL") || lacks("SASL")) {
			l.Fail(
				servers.Errorf("names a secured listener, and security.protocol is %s", security.Protocol).
					Suggest("set the listener's protocol in kafka.config"),
			)
			return nil
		}
	}
	if uses("SSL") {
		options = append(options, kgo.DialTLSConfig(l.javaTLS(given.SSL)))
	} else {
		l.refuseUnused(given.SSL, security.Protocol, "SSL or SASL_SSL")
	}
	if !uses("SASL") {
		l.refuseUnused(given.SASL, security.Protocol, "SASL_SSL or SASL_PLAINTEXT")
	} else if mechanism := l.saslMechanism(given.SASL, hocon.At(given.Security, "protocol")); mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return options
}

func (l *loader) refuseUnused(block *hocon.Node, protocol, needed string) {
	for _, node := range block.Leaves() {
		if node.Text != "" {
			l.Fail(
				node.Errorf("would have no effect, because security.protocol is %s", protocol).
					Suggest("set that to %s, or remove this", needed),
			)
			return
		}
	}
}

// javaTLS reads the properties under ssl. The block may be nil.
func (l *loader) javaTLS(block *hocon.Node) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var o sslOptions
	sound := l.Decode(block, &o, l.onUnknownSecurityKeys)
	l.Refuse(o.unsupportedSSL)
	if !sound {
		return config
	}
	config.RootCAs = certs.ReadAuthorities(l.Report, certs.SettingsAt(o.TrustStore, o.Trusted), o.TrustPassword.Reveal())
	if store := certs.SettingsAt(o.KeyStore); store != nil && certs.SettingsAt(o.Chain, o.Key) != nil {
		l.Fail(
			store[0].Errorf("cannot be used together with ssl.keystore.key or ssl.keystore.certificate.chain").
				Suggest("keep one"),
		)
	} else {
		config.Certificates = certs.ReadIdentity(l.Report, certs.SettingsAt(o.KeyStore, o.Chain, o.Key),
			o.StorePassword.Reveal(), o.KeyPassword.Reveal())
	}
	if len(o.Protocols) > 0 {
		config.MinVersion, config.MaxVersion = certs.ReadVersions(l.Report, strings.Join(o.Protocols, ","),
			hocon.At(block, "enabled.protocols").Errorf)
	} else if o.Protocol == "TLSv1.2" {
		config.MaxVersion = tls.VersionTLS12
	}
	switch {
	case o.Identification == nil, strings.EqualFold(*o.Identification, "https"):
	case *o.Identification == "" && certs.SettingsAt(o.TrustStore, o.Trusted) == nil:
		l.Fail(hocon.At(block, "endpoint.identification.algorithm").Errorf(certs.TrustsAnyone).
			Suggest("remove it, or name the server's own authority with ssl.truststore.location"))
	case *o.Identification == "":
		certs.IgnoreName(config)
	default:
		l.Fail(
			hocon.At(block, "endpoint.identification.algorithm").
				Errorf(`must be https, or "" to take a certificate with any name`),
		)
	}
	return config
}
