package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/hocon"
)

const (
	modules    = "org.apache.kafka.common.security."
	plainLogin = modules + "plain.PlainLoginModule required "
)

func withLogin(mechanism, jaas, more string) file {
	return withKafkaConfig(
		fmt.Sprintf("security.protocol = SASL_SSL, sasl.mechanism = %s, sasl.jaas.config = %q, %s", mechanism, jaas, more),
	)
}

func withRedis(url, keys string) file {
	return file{env: fmt.Sprintf("budget { redis_url = %q, redis { %s } }", url, keys)}
}

func TestSecurityMistakes(t *testing.T) {
	const user, oauth = plainLogin + `username="u" password="hunter2";`,
		modules + "oauthbearer.OAuthBearerLoginModule required "
	const endpoint = `sasl.oauthbearer.token.endpoint.url = "https://idp/token"`
	for _, c := range []message{
		{file{source: `bootstrap.servers = "SSL://k:1"`}, "names a secured listener"},
		{withKafkaConfig("security.protcol = SSL"), "never ignored"},
		{withKafkaConfig("security.providers = x"), "never ignored"},
		{withKafkaConfig("sasl.mechanism = PLAIN, sasl.jaas.config = hunter2"), "would have no effect"},
		{withKafkaConfig("ssl { truststore.location = x }"), "would have no effect"},
		{withKafkaConfig("security.protocol = SSL, ssl.ca.location = x"), "never ignored"},
		{withKafkaConfig("security.protocol = SSL, ssl.truststore.location = x"), "ssl.truststore.location: names a file " +
			"that cannot be read"},
		{withKafkaConfig("security.protocol = SSL, ssl.keystore.key = hunter2"), "cannot be read"},
		{withKafkaConfig(`security.protocol = SSL, ssl.keystore.key = "-----BEGIN PRIVATE KEY----- hunter2 -----END"`),
			"not base64"},
		{withKafkaConfig("security.protocol = SSL, ssl.keystore.type = PKCS11"), "must be one of"},
		{withKafkaConfig("security.protocol = SSL, ssl.enabled.protocols = TLSv1.1"), "must list TLSv1.2"},
		{withKafkaConfig("security.protocol = SSL, ssl.endpoint.identification.algorithm = none"), "must be https"},
		{withKafkaConfig("security.protocol = SSL, ssl.engine.factory.class = x"), "not supported"},
		{withKafkaConfig("security.protocol = SASL_SSL, sasl.mechanism = PLAIN"), "needs sasl.jaas.config"},
		{withLogin("DIGEST-MD5", user, ""), "this mechanism is not supported"},
		{withLogin("PLAIN", user, "sasl.kerberos.keytab = x"), "never ignored"},
		{withLogin("PLAIN", user, "sasl.client.callback.handler.class = x"), "not supported"},
		{withLogin("PLAIN", user, "sasl.password = hunter2"), "never ignored"},
		{withLogin("PLAIN", "hunter2", ""), "must start with a login module"},
		{withLogin("PLAIN", "com.sun.security.auth.module.Krb5LoginModule required;", ""), "this login module is " +
			"not supported"},
		{withLogin("PLAIN", user+user, ""), "must have one login module"},
		{withLogin("PLAIN", plainLogin+`username="u" password="a"hunter2";`, ""), "must have one login module"},
		{withLogin("PLAIN", plainLogin+`username="u" password="a" hunter2="b";`, ""), "has an unknown option"},
		{withLogin("PLAIN", plainLogin+`username="u";`, ""), "needs a username and a password"},
		{withLogin("OAUTHBEARER", oauth, ""), "needs sasl.oauthbearer.token.endpoint.url"},
		{withLogin("OAUTHBEARER", oauth, endpoint), "needs a client's id and secret"},
		{withLogin("OAUTHBEARER", oauth, endpoint+", sasl.login.callback.handler.class = x"), "only Kafka's own"},
		{withLogin("OAUTHBEARER", oauth, `sasl.oauthbearer.token.endpoint.url = "https://u:hunter2@idp"`), "no user in it"},
		{withLogin("OAUTHBEARER", oauth, `sasl.oauthbearer.token.endpoint.url = "file:/no/such/token"`), "cannot be read"},

		{withRedis("", "password = hunter2"), "needs redis_url"},
		{withRedis("redis://r", "pasword = hunter2"), "did you mean password?"},
		{withRedis("redis://r", "user = u"), "needs a password"},
		{withRedis("redis://r", "ca_file = x"), "without TLS"},
		{withRedis("rediss://r?skip_verify=true", "server_name = x"), "with skip_verify"},
		{withRedis("redis://r", "nodes = [a]"), "needs mode"},
		{withRedis("redis://r", "master_name = m"), "needs mode = SENTINEL"},
		{withRedis("redis://r", "mode = SENTINEL"), "master_name: is required"},
		{withRedis("redis://r/1", "mode = CLUSTER"), "only database 0"},
		{withRedis("redis://r", `mode = CLUSTER, nodes = ["redis://:hunter2@a"]`), "host:port"},
	} {
		expectOneMistake(t, c.file.String(), c.want)
		if _, err := parse(c.file.String()); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("a secret is quoted: %v", err)
		}
	}
}

func TestPropertiesAsJavaUsersWriteThem(t *testing.T) {
	for _, f := range []file{
		withLogin("plain", "org.apache.flink.kafka.shaded."+plainLogin+"\\\n  username=u \\\n  password='p';", ""),
		withLogin("SCRAM-SHA-256", modules+`scram.ScramLoginModule required username="u" password="p" tokenauth="true"`,
			`ssl.truststore.location = ""`),
		withKafkaConfig(`security { protocol = SASL_SSL }, ssl { protocol = TLSv1.3, keymanager.algorithm = SunX509 }, sasl { mechanism = OAUTHBEARER
			login.refresh.window.factor = 0.8, login.callback.handler.class = ` + modules + `oauthbearer.OAuthBearerLoginCallbackHandler
			oauthbearer { token.endpoint.url = "https://idp/token", client.credentials { client.id = a, client.secret = b } } }`),
	} {
		if j := mustParse(t, f); len(j.Source.ClientOptions) != 2 || j.Warnings != nil {
			t.Errorf("%s\nhas %d options, want TLS and SASL, and warns %v", f, len(j.Source.ClientOptions), j.Warnings)
		}
	}
}

func TestAnyPasswordSurvivesJAAS(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune("\\\"';= \nn")))).Draw(t, "password")
		l := &loader{Report: &hocon.Report{}}
		node := &hocon.Node{Text: plainLogin + `password="` + escape.Replace(password) + `" username="u";`}
		if got := l.jaasOptions(node, plainModule).Get("password"); got == nil || got.Text != password {
			t.Fatalf("got %v and %v from %s", got, l.Mistakes, node.Text)
		}
	})
}
