package config

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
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

	ClientHandler *hocon.Node `key:"client.callback.handler.class"`
	LoginHandler  *hocon.Node `key:"login.callback.handler.class"`

	KerberosService string      `key:"kerberos.service.name"`
	Kinit           *hocon.Node `key:"kerberos.kinit.cmd"`
	// These tune Java's renewal of tickets.
	Renewal *hocon.Node `key:"kerberos.ticket.renew.window.factor,kerberos.ticket.renew.jitter,kerberos.min.time.before.relogin"`

	// These tune Java's renewal of tokens, and its reading of their claims.
	Tuning *hocon.Node `key:"login.refresh,login.retry,oauthbearer.scope.claim.name,oauthbearer.sub.claim.name"`
}

type unsupportedSASL struct {
	Assertion *hocon.Node `key:"oauthbearer.assertion" instead:"use a client secret, or a token file"`
	Login     *hocon.Node `key:"login.class" instead:"Java classes cannot be loaded"`
	Validator *hocon.Node `key:"oauthbearer.jwt.validator.class" instead:"Java classes cannot be loaded"`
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

const (
	kafkaClasses = "org.apache.kafka.common.security."
	plainModule  = kafkaClasses + "plain.PlainLoginModule"
	scramModule  = kafkaClasses + "scram.ScramLoginModule"
	bearerModule = kafkaClasses + "oauthbearer.OAuthBearerLoginModule"

	bearerHandler    = kafkaClasses + "oauthbearer.OAuthBearerLoginCallbackHandler"
	oldBearerHandler = kafkaClasses + "oauthbearer.secured.OAuthBearerLoginCallbackHandler"
)

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"}

// saslMechanism reads the properties under sasl, which the protocol has asked for. It returns nil after a mistake.
func (l *loader) saslMechanism(block, protocol *hocon.Node) sasl.Mechanism {
	var o saslOptions
	if !l.Succeeds(func() { l.Decode(block, &o, l.onUnknownSecurityKeys) }) {
		return nil
	}
	someMechanism := "set sasl.mechanism to one of " + strings.Join(mechanisms, ", ")
	if o.Mechanism == "" && (o.JAAS == nil || !strings.Contains(o.JAAS.Text, kerberosModule)) {
		l.Fail(protocol.Errorf("has no sasl.mechanism, and the default, GSSAPI, needs Krb5LoginModule in sasl.jaas.config").
			Suggest("%s", someMechanism))
		return nil
	}
	mechanism := hocon.At(block, "mechanism")
	name, known := hocon.Choose(cmp.Or(o.Mechanism, "GSSAPI"), mechanisms)
	if !known {
		l.Fail(hocon.NotSupported(mechanism, "this mechanism").Suggest("%s", someMechanism))
		return nil
	}
	if !l.Succeeds(func() { l.refuseClasses(o, name) }) {
		return nil
	}
	if name == "GSSAPI" {
		return l.kerberosMechanism(o, mechanism)
	}
	if o.KerberosService != "" {
		l.Warn(hocon.At(block, "kerberos.service.name").Errorf("is ignored, because sasl.mechanism is %s", name))
	}
	switch {
	case name == "AWS_MSK_IAM":
		return l.iamMechanism(o, protocol, false)
	case name == "OAUTHBEARER" && names(o.LoginHandler, iamBearerHandler):
		return l.iamMechanism(o, protocol, true)
	case name == "OAUTHBEARER":
		return l.oauthMechanism(o, mechanism)
	}
	return l.passwordMechanism(o, name, mechanism)
}

// refuseClasses fails for the Java classes whose work is not built in for a mechanism.
func (l *loader) refuseClasses(o saslOptions, mechanism string) {
	l.Refuse(o.unsupportedSASL)
	login := []string{bearerHandler, oldBearerHandler}
	var client []string
	switch {
	case mechanism == "AWS_MSK_IAM":
		client = []string{iamHandler}
	case mechanism == "OAUTHBEARER" && names(o.LoginHandler, iamBearerHandler):
		login = []string{iamBearerHandler}
		client = login
	}
	refuseOthers := func(option *hocon.Node, builtIn []string, instead string) {
		isNamed := func(class string) bool { return names(option, class) }
		if option != nil && (option.Text != "" || !option.IsScalar()) && !slices.ContainsFunc(builtIn, isNamed) {
			l.Fail(hocon.NotSupported(option, "with this sasl.mechanism, this class").Suggest("%s", instead))
		}
	}
	refuseOthers(o.LoginHandler, login, "only Kafka's own OAuthBearerLoginCallbackHandler and AWS's are built in")
	refuseOthers(o.ClientHandler, client, "only AWS's handlers for MSK are built in")
}

func (l *loader) passwordMechanism(o saslOptions, name string, mechanism *hocon.Node) sasl.Mechanism {
	if o.JAAS == nil {
		l.Fail(mechanism.Errorf("needs sasl.jaas.config").Suggest(jaasForm))
		return nil
	}
	// Java's clients take either module's user for either mechanism.
	options := l.jaasOptions(o.JAAS, plainModule, scramModule)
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
		options := l.jaasOptions(o.JAAS, bearerModule)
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
		// Each login reads the file again, so a new token must not count as a change of the job.
		unwatched := &hocon.Report{}
		certs.Content(unwatched, certs.Setting{Value: written, Errorf: o.Endpoint.Errorf})
		l.Fail(unwatched.Mistakes...)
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
