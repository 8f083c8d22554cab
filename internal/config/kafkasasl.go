package config

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka/bearer"
	"github.com/spillway/spillway/internal/secret"
)

type saslOptions struct {
	Mechanism string      `key:"mechanism"`
	JAAS      *hocon.Node `key:"jaas.config"`

	Endpoint       *hocon.Node   `key:"oauthbearer.token.endpoint.url"`
	ClientID       string        `key:"oauthbearer.client.credentials.client.id"`
	ClientSecret   secret.Text   `key:"oauthbearer.client.credentials.client.secret"`
	Scope          string        `key:"oauthbearer.scope"`
	Escape         bool          `key:"oauthbearer.header.urlencode"`
	ConnectTimeout time.Duration `key:"login.connect.timeout.ms" unit:"ms" min:"1" default:"5000"`
	ReadTimeout    time.Duration `key:"login.read.timeout.ms" unit:"ms" min:"1" default:"5000"`
	unsupportedSASL

	// These tune Java's renewal of tokens, and its reading of their claims.
	Tuning *hocon.Node `key:"login.refresh,login.retry,oauthbearer.scope.claim.name,oauthbearer.sub.claim.name"`
}

type unsupportedSASL struct {
	Kerberos  *hocon.Node `key:"kerberos" instead:"use PLAIN, SCRAM or OAUTHBEARER"`
	Assertion *hocon.Node `key:"oauthbearer.assertion" instead:"use a client secret, or a token file"`
	Login     *hocon.Node `key:"login.class" instead:"Java classes cannot be loaded"`
	Client    *hocon.Node `key:"client.callback.handler.class" instead:"Java classes cannot be loaded"`
	Validator *hocon.Node `key:"oauthbearer.jwt.validator.class" instead:"Java classes cannot be loaded"`
	Handler   *hocon.Node `key:"login.callback.handler.class" instead:"only Kafka's own OAuthBearerLoginCallbackHandler is built in" only:"org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler,org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler"`
	Retriever *hocon.Node `key:"oauthbearer.jwt.retriever.class" instead:"use a client secret, or a token file" only:"org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever,org.apache.kafka.common.security.oauthbearer.ClientCredentialsJwtRetriever,org.apache.kafka.common.security.oauthbearer.FileJwtRetriever"`
}

type passwordLogin struct {
	User     string      `key:"username"`
	Password secret.Text `key:"password"`
	IsToken  bool        `key:"tokenauth"`
}

type oauthLogin struct {
	ClientID     string      `key:"clientId"`
	ClientSecret secret.Text `key:"clientSecret"`
	Scope        string      `key:"scope"`
	SSL          *hocon.Node `key:"ssl"`
}

const someMechanism = "set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"

// saslMechanism reads the properties under sasl, which the protocol has asked for. It returns nil after a mistake.
func (l *loader) saslMechanism(block, protocol *hocon.Node) sasl.Mechanism {
	var o saslOptions
	if !l.Succeeds(func() { l.Decode(block, &o, l.onUnknownSecurityKeys) }) {
		return nil
	}
	name, known := hocon.Choose(o.Mechanism, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"})
	if o.Mechanism == "" {
		l.Fail(hocon.NotSupported(protocol, "Java's default mechanism, GSSAPI,").Suggest(someMechanism))
		return nil
	} else if !known {
		l.Fail(hocon.NotSupported(hocon.At(block, "mechanism"), "this mechanism").Suggest(someMechanism))
		return nil
	}
	if !l.Succeeds(func() { l.Refuse(o.unsupportedSASL) }) {
		return nil
	}
	mechanism := hocon.At(block, "mechanism")
	if name == "OAUTHBEARER" {
		return l.oauthMechanism(o, mechanism)
	}
	if o.JAAS == nil {
		l.Fail(mechanism.Errorf("needs sasl.jaas.config").Suggest(jaasForm))
		return nil
	}
	// Java's clients take either module's user for either mechanism.
	options := l.jaasOptions(o.JAAS, "plain.PlainLoginModule", "scram.ScramLoginModule")
	var login passwordLogin
	if options == nil || !l.decodeJAAS(options, &login, "username, password and tokenauth") {
		return nil
	}
	if login.User == "" || login.Password == "" {
		l.Fail(o.JAAS.Errorf("needs a username and a password").Suggest(jaasForm))
	}
	credentials := scram.Auth{User: login.User, Pass: login.Password.Reveal(), IsToken: login.IsToken}
	switch name {
	case "SCRAM-SHA-256":
		return credentials.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return credentials.AsSha512Mechanism()
	}
	return plain.Auth{User: credentials.User, Pass: credentials.Pass}.AsMechanism()
}

var extensionOption = regexp.MustCompile(`^extension_([A-Za-z]+)$`)

func (l *loader) oauthMechanism(o saslOptions, mechanism *hocon.Node) sasl.Mechanism {
	if o.Endpoint == nil {
		l.Fail(
			mechanism.Errorf("needs sasl.oauthbearer.token.endpoint.url").
				Suggest("give the URL of the token endpoint, or file:/path/of/a/token"),
		)
		return nil
	}
	var login oauthLogin
	extensions := map[string]string{}
	if o.JAAS != nil {
		options := l.jaasOptions(o.JAAS, "oauthbearer.OAuthBearerLoginModule")
		if options == nil {
			return nil
		}
		for key, option := range options.Leaves() {
			if name := extensionOption.FindStringSubmatch(key); name != nil {
				extensions[name[1]] = option.Text
				options = options.Without(key)
			}
		}
		if !l.decodeJAAS(options, &login, "clientId, clientSecret, scope, extension_NAME and ssl.*") {
			return nil
		}
	}
	tokens := l.tokenSource(o, login)
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := tokens(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, err
	})
}

func (l *loader) tokenSource(o saslOptions, login oauthLogin) bearer.Source {
	written := strings.TrimSpace(o.Endpoint.Text)
	if !l.IsFilledIn(o.Endpoint, written) {
		return nil
	}
	if strings.HasPrefix(written, "file:") {
		certs.Content(l.Report, certs.Setting{Value: written, Errorf: o.Endpoint.Errorf})
		return bearer.File(certs.FilePath(written))
	}
	endpoint, err := url.Parse(written)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || !isHTTP(endpoint) {
		l.Fail(o.Endpoint.Errorf("must be an https:, http: or file: URL, with no user in it"))
		return nil
	}
	client := bearer.Client{
		Endpoint: endpoint,
		ID:       cmp.Or(o.ClientID, login.ClientID),
		Secret:   cmp.Or(o.ClientSecret, login.ClientSecret).Reveal(),
		Scope:    cmp.Or(o.Scope, login.Scope),
		Escape:   o.Escape,
		TLS:      l.javaTLS(login.SSL),
		Timeout:  o.ConnectTimeout + o.ReadTimeout,
	}
	if client.ID == "" || client.Secret == "" {
		l.Fail(
			o.Endpoint.Errorf("needs a client's id and secret").Suggest("set clientId and clientSecret in sasl.jaas.config"),
		)
	}
	return client.Source()
}
