package config

import (
	"crypto/tls"
	"regexp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/hocon"
)

// schemaRegistryOptions also answer to the names that Confluent's clients use.
type schemaRegistryOptions struct {
	URLs     []string      `key:"url,schema.registry.url" required:"true" split:"false" help:"such as \"http://localhost:8081\""`
	User     string        `key:"user,username"`
	Password string        `key:"password"`
	UserInfo string        `key:"basic.auth.user.info,schema.registry.basic.auth.user.info"`
	Token    string        `key:"token,bearer.auth.token"`
	Timeout  time.Duration `key:"timeout" min:"1ms"`

	Authorities *hocon.Node `key:"ca_file,ssl.ca.location,ssl.truststore.location,schema.registry.ssl.truststore.location"`
	Certificate *hocon.Node `key:"cert_file,ssl.certificate.location,ssl.keystore.location,schema.registry.ssl.keystore.location,ssl.keystore.certificate.chain"`
	Key         *hocon.Node `key:"key_file,ssl.key.location,ssl.keystore.key"`
	Trusted     *hocon.Node `key:"ssl.truststore.certificates"`

	TrustPassword string `key:"ssl.truststore.password,schema.registry.ssl.truststore.password"`
	StorePassword string `key:"ssl.keystore.password,schema.registry.ssl.keystore.password"`
	KeyPassword   string `key:"ssl.key.password,schema.registry.ssl.key.password"`

	// These only say which of the above to use.
	BasicSource  string `key:"basic.auth.credentials.source" enum:"URL,USER_INFO"`
	BearerSource string `key:"bearer.auth.credentials.source" enum:"STATIC_TOKEN"`
	StoreType    string `key:"ssl.truststore.type,ssl.keystore.type,schema.registry.ssl.truststore.type,schema.registry.ssl.keystore.type" enum:"PEM,JKS,PKCS12"`
}

const registryReplicaLag = 5 * time.Second

// nextURL finds the commas between URLs, and not one in a password.
var nextURL = regexp.MustCompile(`\s*,\s*(https?://)`)

// schemaRegistry returns the one client that all feeds share, or nil.
func (l *loader) schemaRegistry(block *hocon.Node) *registry.Client {
	feeds := l.job.Source.Feeds
	if block == nil {
		return nil
	} else if len(feeds) > 0 {
		return feeds[0].Format.Registry
	}
	if block.Kind != hocon.Object {
		l.Fail(block.Errorf("must be a block").Suggest(`write schema_registry { url = "..." }`))
		return nil
	}
	var options schemaRegistryOptions
	if !l.Decode(l.unshade(block), &options, l.Warn) {
		return nil
	}
	config := registry.Config{
		User: options.User, Password: options.Password, Token: options.Token, TLS: l.registryTLS(options),
		Timeout: options.Timeout, ReplicaLag: registryReplicaLag,
	}
	urlAt := hocon.At(block, "url", "schema.registry.url")
	for _, list := range options.URLs {
		if !l.IsFilledIn(urlAt, list) {
			return nil
		}
		config.URLs = append(config.URLs, strings.Split(nextURL.ReplaceAllString(strings.TrimSpace(list), "\n$1"), "\n")...)
	}
	l.readRegistryLogin(&config, block, options.UserInfo)
	client, err := registry.New(config)
	if err != nil {
		l.Fail(urlAt.Errorf("%v", err).Suggest(`write "https://host:8081"; a password with / ? or # in it goes in password`))
	}
	return client
}

func (l *loader) readRegistryLogin(config *registry.Config, block *hocon.Node, userInfo string) {
	if userInfo != "" {
		user, password, found := strings.Cut(userInfo, ":")
		if !found || config.User != "" {
			l.Fail(hocon.At(block, "basic.auth.user.info", "schema.registry.basic.auth.user.info").
				Errorf("must be user:password, and the only login").Suggest("write user and password instead"))
		}
		config.User = user
		config.Password = password
	}
	switch {
	case config.User == "" && config.Password != "":
		l.Fail(block.Missing("user").Suggest("add the user that the password is for"))
	case config.User != "" && config.Token != "":
		l.Fail(
			hocon.At(block, "token", "bearer.auth.token").
				Errorf("cannot be used together with a user").
				Suggest("keep one of the two"),
		)
	}
}

func (l *loader) registryTLS(options schemaRegistryOptions) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	authorities := certs.SettingsAt(options.Authorities, options.Trusted)
	config.RootCAs = certs.ReadAuthorities(l.Report, authorities, options.TrustPassword)
	if options.Certificate == nil && options.Key != nil {
		l.Fail(options.Key.Errorf("has no certificate").Suggest("add cert_file"))
		return config
	}
	identity := certs.SettingsAt(options.Certificate, options.Key)
	config.Certificates = certs.ReadIdentity(l.Report, identity, options.StorePassword, options.KeyPassword)
	return config
}
