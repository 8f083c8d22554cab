//go:build integration

package security

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

// listeners are those of the private broker, besides the plain one that the test itself uses.
const listeners = `PLAINTEXT://127.0.0.1:<port>,SASL_SSL://%s,SSL://%s,MISNAMED://%s,SASL_PLAINTEXT://%s,KERBEROS://%s`

// The listener MSK gives the address of the stand-in that is in front of it. KERBEROS makes its clients log in again
// every second.
const brokerSettings = `listeners=%[1]s,MSK://%[2]s,CONTROLLER://127.0.0.1:<controller>
advertised.listeners=%[1]s,MSK://%[3]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,MISNAMED:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,KERBEROS:SASL_PLAINTEXT,MSK:PLAINTEXT
num.network.threads=1
ssl.keystore.type=PEM
ssl.keystore.location=@server.pem
ssl.truststore.type=PEM
ssl.truststore.location=@ca.crt
listener.name.ssl.ssl.client.auth=required
listener.name.misnamed.ssl.keystore.location=@misnamed.pem
listener.name.sasl_ssl.sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
listener.name.sasl_plaintext.sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_etl="PW" user_least="PW";
listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI
listener.name.kerberos.gssapi.connections.max.reauth.ms=1000
listener.name.kerberos.gssapi.sasl.jaas.config=%[4]s
listener.name.sasl_ssl.gssapi.sasl.jaas.config=%[4]s
sasl.kerberos.service.name=kafka
sasl.kerberos.principal.to.local.rules=RULE:[1:$1]s/-.*//,RULE:[2:$1]
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:etl;User:CN=client
`

// securedKafka is a real broker with a listener for each kind of security.
type securedKafka struct {
	pki
	kdc kdc

	plain, saslTLS, mutual, misnamed, saslPlain, kerberos, behindMSK, msk string
}

func startSecuredKafka(t *testing.T) securedKafka {
	ports := faults.ReservePorts(t)
	address := func(i int) string { return fmt.Sprint("127.0.0.1:", ports[i]) }
	k := securedKafka{
		pki: newPKI(t), saslTLS: address(0), mutual: address(1), misnamed: address(2), saslPlain: address(3),
		kerberos: address(4), behindMSK: address(5), msk: address(6),
	}
	k.kdc = startKDC(t, k.pki)
	secured := fmt.Sprintf(listeners, k.saslTLS, k.mutual, k.misnamed, k.saslPlain, k.kerberos)
	settings := k.fill(fmt.Sprintf(brokerSettings, secured, k.behindMSK, k.msk, brokerKerberosLogin))
	realms, err := os.ReadFile(k.kdc.Path("kdc", "krb5.conf"))
	must(t, err)
	files := map[string]string{"more.properties": settings, "krb5.conf": string(realms)}
	k.plain = faults.StartServersWith(t, files, "kafka").Address("kafka")
	admin := e2e.NewBroker(t, k.plain).Admin
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil,
			[]kadm.UpsertSCRAM{{User: "etl", Mechanism: mechanism, Iterations: 4096, Password: secret + `"; \`}})
		must(t, err)
		must(t, altered.Error())
	}
	e2e.Eventually(t, "the broker to know the user, and to serve groups", func() bool {
		_, groupErr := admin.FetchOffsets(t.Context(), "any")
		users, err := admin.DescribeUserSCRAMs(t.Context(), "etl")
		return err == nil && groupErr == nil && len(users["etl"].CredInfos) == 2
	})
	return k
}

func (k securedKafka) sandbox(t *testing.T, listener string) *e2e.Sandbox {
	s := e2e.New(t, e2e.Options{Kafka: k.plain, SQL: e2e.SQLite, NoRedis: true})
	s.Exec(keylessTable)
	s.Kafka = listener
	return s
}

// config turns lines of name=value into a block. A principal has <at> for its @.
func (k securedKafka) config(properties string) string {
	block := "kafka.config {\n"
	for line := range strings.Lines(k.fill(properties)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		block += fmt.Sprintf("%s = %q\n", name, strings.ReplaceAll(value, "<at>", "@"))
	}
	return block + "}\n"
}

func (k securedKafka) job(properties string) e2e.Job {
	return e2e.Job{Source: "schema = auto\n" + k.config(properties)}
}

// unsignedToken is what the broker's default validator takes.
func unsignedToken(life time.Duration) string {
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	now := time.Now()
	return encode(`{"alg":"none"}`) + "." +
		encode(fmt.Sprintf(`{"sub":"etl","iat":%d,"exp":%d}`, now.Add(-time.Hour).Unix(), now.Add(life).Unix())) + "."
}

func (k securedKafka) startTokenEndpoint(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, password, _ := r.BasicAuth()
		if id != "etl" || password != secret || r.PostFormValue("grant_type") != "client_credentials" ||
			r.PostFormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, password)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, unsignedToken(time.Hour))
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{k.pair("server")}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + "/token"
}

const (
	overTLS     = "security.protocol=SSL\nssl.truststore.location=@ca.crt\n"
	saslOverTLS = "security.protocol=SASL_SSL\nssl.truststore.location=@ca.crt\n"
	jaas        = "sasl.jaas.config=org.apache.kafka.common.security."
	scramUser   = jaas + `scram.ScramLoginModule required username="etl" password="PW\"; \\";` + "\n"
	scram512    = saslOverTLS + scramUser + "sasl.mechanism=SCRAM-SHA-512\n"
	plainUser   = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n" + jaas + "plain.PlainLoginModule required " +
		"username='etl' password="
	bearerFrom = saslOverTLS + "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url="
)

func TestKafka(t *testing.T) {
	t.Parallel()
	k := startSecuredKafka(t)
	k.write("token", unsignedToken(time.Hour)+"\n")
	k.write("old-token", unsignedToken(-time.Minute))
	k.convert(
		"openssl pkcs12 -export -in client.crt -inkey client.key -certfile ca.crt -out client.p12 -passout pass:PW",
		"openssl pkcs8 -topk8 -in client.key -v2 aes-256-cbc -out aes.key -passout pass:PW",
		"openssl pkcs8 -topk8 -in client.key -v1 PBE-SHA1-3DES -out des.key -passout pass:PW",
		"keytool -importcert -noprompt -file ca.crt -keystore trust-p12.jks -storetype PKCS12 -storepass PW",
		"keytool -importcert -noprompt -file ca.crt -keystore trust.jks -storetype JKS -storepass PW",
		"keytool -importkeystore -srckeystore client.p12 -srcstorepass PW -srcalias 1 -destkeystore client.jks "+
			"-deststoretype JKS -deststorepass PW -destkeypass PW-key",
	)
	k.write("des.pem", k.read("des.key")+k.read("client.crt"))
	oneLine := func(name string) string { return strings.ReplaceAll(k.read(name), "\n", " ") + "\n" }
	endpoint := bearerFrom + k.startTokenEndpoint(t) + "\n" + jaas +
		`oauthbearer.OAuthBearerLoginModule required clientId="etl" scope="kafka" `
	const trustingEndpoint = ` ssl.truststore.location="@ca.crt" extension_logicalCluster="a";`

	t.Run("every client", func(t *testing.T) { testEveryClient(t, k) })
	t.Run("the least ACLs", func(t *testing.T) { testLeastACLs(t, k) })
	t.Run("Kerberos", func(t *testing.T) { testKerberos(t, k) })
	t.Run("MSK IAM", func(t *testing.T) { testMSK(t, k) })

	for name, c := range map[string]struct{ listener, properties string }{
		"SCRAM-SHA-256":      {"SASL_SSL://" + k.saslTLS, saslOverTLS + scramUser + "sasl.mechanism=SCRAM-SHA-256"},
		"PLAIN":              {k.saslPlain, plainUser + "'PW';"},
		"client credentials": {k.saslTLS, endpoint + `clientSecret="PW"` + trustingEndpoint},
		"a token file":       {k.saslTLS, bearerFrom + "file://@token"},
		"any name":           {k.misnamed, overTLS + "ssl.endpoint.identification.algorithm="},
		"PEM with 3DES": {k.mutual, overTLS +
			"ssl.keystore.type=PEM\nssl.keystore.location=@des.pem\nssl.key.password=PW\nssl.enabled.protocols=TLSv1.2"},
		"inline PEM with AES": {k.mutual, "security.protocol=SSL\nssl.truststore.certificates=" + oneLine("ca.crt") +
			"ssl.keystore.certificate.chain=" + oneLine("client.crt") + "ssl.keystore.key=" + oneLine("aes.key") +
			"ssl.key.password=PW"},
		"PKCS12 called JKS": {k.mutual,
			"security.protocol=SSL\nssl.truststore.location=@trust-p12.jks\nssl.truststore.password=PW\n" +
				"ssl.keystore.type=JKS\nssl.keystore.location=@client.p12\nssl.keystore.password=PW"},
		"JKS": {k.mutual, "security.protocol=SSL\nssl.truststore.location=@trust.jks\n" +
			"ssl.keystore.location=@client.jks\nssl.keystore.password=PW\nssl.key.password=PW-key"},
	} {
		t.Run(name, func(t *testing.T) { expectRun(t, k.sandbox(t, c.listener), k.job(c.properties)) })
	}

	const refused = "SASL_AUTHENTICATION_FAILED"
	for name, c := range map[string]struct{ listener, properties, cause string }{
		"a wrong SCRAM password": {k.saslTLS, strings.Replace(scram512, "PW", "PW-not", 1), refused},
		"a wrong PLAIN password": {k.saslPlain, plainUser + "PW-not;", refused},
		"a mechanism that is off": {k.saslPlain, strings.Replace(plainUser, "=PLAIN", "=SCRAM-SHA-256", 1) + "PW;",
			"UNSUPPORTED_SASL_MECHANISM"},
		"a wrong client secret": {k.saslTLS, endpoint + `clientSecret="PW-not"` + trustingEndpoint,
			"HTTP 401, invalid_client"},
		"an unknown token endpoint": {k.saslTLS, endpoint + `clientSecret="PW";`, "unknown authority"},
		"an expired token":          {k.saslTLS, bearerFrom + "file:@old-token", refused},
		"another authority":         {k.saslTLS, strings.Replace(scram512, "ca.crt", "stranger.crt", 1), "unknown authority"},
		"another name":              {k.misnamed, overTLS, "cannot validate certificate for 127.0.0.1"},
		"any name of another authority": {
			k.misnamed, "security.protocol=SSL\nssl.truststore.location=@stranger.crt\nssl.endpoint.identification.algorithm=",
			"unknown authority",
		},
		"no client certificate":         {k.mutual, overTLS, "remote error: tls:"},
		"an expired client certificate": {k.mutual, overTLS + "ssl.keystore.location=@expired.pem", "remote error: tls:"},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, k.sandbox(t, c.listener), k.job(c.properties), c.cause) })
	}

	for properties, cause := range map[string]string{
		"ssl.keystore.location=@client.p12\nssl.keystore.password=PW-not":       "has another password",
		"ssl.keystore.location=@client.jks\nssl.keystore.password=PW-not":       "has another password",
		"ssl.keystore.location=@client.jks\nssl.keystore.password=PW":           "a key whose password is missing or wrong",
		"ssl.keystore.location=@des.pem\nssl.key.password=PW-not":               "a key whose password is missing or wrong",
		"ssl.keystore.key=@aes.key\nssl.keystore.certificate.chain=@client.crt": "a key whose password is missing or wrong",
		"ssl.keystore.key=@ca.key\nssl.keystore.certificate.chain=@client.crt":  "does not belong",
		"ssl.keystore.location=@trust.jks":                                      "no private key",
		"ssl.keystore.location=@token":                                          "is not PEM, DER, PKCS #12 or JKS",
	} {
		s := k.sandbox(t, k.mutual)
		s.WriteJob(k.job(overTLS + properties))
		expect(t, s.Run("run"), 2, cause)
	}
}

// testEveryClient has the source on SCRAM over TLS, and a sink on mutual TLS.
func testEveryClient(t *testing.T, k securedKafka) {
	s := k.sandbox(t, k.saslTLS)
	copies := s.Name + ".copies"
	s.CreateTopic(copies, 1, nil)
	withSink := func(listener, properties string) e2e.Job {
		j := k.job(scram512)
		j.Sink = fmt.Sprintf("table = t }\nKafka { bootstrap.servers = %q, topic = %q, %s", listener, copies,
			k.config(properties))
		return j
	}
	expectRefusal(t, s, withSink(k.saslPlain, plainUser+"PW-not;"), "SASL_AUTHENTICATION_FAILED")

	s.WriteJob(withSink(k.mutual, overTLS+"ssl.keystore.location=@client.pem"))
	s.Produce("{broken")
	k.write("rows.jsonl", good+"\n")
	expect(t, s.Run("feed", k.path("rows.jsonl")), 0)
	expect(t, s.Run("check"), 0)
	expect(t, s.Run("run"), 0)
	e2e.Equal(t, "copies", len(s.Read(copies)), 1)
	e2e.Equal(t, "letters", len(s.Letters()), 1)
	e2e.Equal(t, "the end that status finds", s.Status().Partitions[0].End, 2)

	redrive := func(properties string) e2e.Result {
		arguments := []string{"dlq", "redrive", "--yes", "--brokers", k.saslTLS, "--topic", s.LetterTopic}
		for line := range strings.Lines(k.fill(properties)) {
			arguments = append(arguments, "--kafka-config", strings.TrimSpace(line))
		}
		return e2e.Run(t, arguments...)
	}
	wrong := strings.Replace(scram512, "PW", "PW-not", 1)
	expect(t, redrive(wrong), 1, "SASL_AUTHENTICATION_FAILED")
	expect(t, redrive(scram512), 0)
	e2e.EqualList(t, "the topic's end after a redrive", s.Ends(s.Name), 3)

	s.WriteJob(k.job(wrong))
	expect(t, s.Run("check"), 1, "SASL_AUTHENTICATION_FAILED")
	expect(t, s.Run("feed", k.path("rows.jsonl")), 1, "SASL_AUTHENTICATION_FAILED")
}
