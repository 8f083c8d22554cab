//go:build integration

package security

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// attempt is a URL's parameters, and the cause for which the job is refused, if it is.
type attempt struct {
	parameters, cause string
	// byName reaches the server as localhost, which its certificate does not name.
	byName bool
}

// tryAll connects as the user client, whom the server takes only with a certificate.
func tryAll(t *testing.T, p pki, server testenv.Server, attempts map[string]attempt) {
	for name, a := range attempts {
		t.Run(name, func(t *testing.T) {
			s := e2e.New(t, e2e.Options{Kafka: e2e.FakeKafka(t), SQL: server, NoRedis: true})
			s.Exec(keylessTable)
			s.User = "client"
			s.Password = secret
			if a.byName {
				s.Address = strings.Replace(s.Address, "127.0.0.1", "localhost", 1)
			}
			j := e2e.Job{URLParameters: "?" + p.fill(a.parameters)}
			if a.cause != "" {
				expectRefusal(t, s, j, a.cause)
				return
			}
			s.Produce(good, bad, good)
			s.WriteJob(j)
			expect(t, s.Run("run"), 0)
			e2e.Equal(t, "rows", s.Count("t"), 2)
			e2e.Equal(t, "letters", s.Count("errors"), 1)
		})
	}
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	name := testenv.MySQLFamily(t)[0].Name
	files := map[string]string{
		"ca.pem":          p.read("ca.crt"),
		"server-cert.pem": p.read("server.crt"),
		"server-key.pem":  p.read("server.key"),
	}
	server := testenv.Server{Name: name, URL: faults.StartServersWith(t, files, name).Address(name)}
	e2e.NewDatabase(t, server).
		Exec(p.fill("CREATE USER client IDENTIFIED BY 'PW' REQUIRE SUBJECT '/CN=client'"), "GRANT ALL ON *.* TO client")
	p.convert(
		"openssl pkcs12 -export -in client.crt -inkey client.key -out client.p12 -passout pass:PW",
		"keytool -importcert -noprompt -file ca.crt -keystore trust.jks -storetype JKS -storepass PW",
	)
	const verified, client = "sslMode=VERIFY_IDENTITY&serverSslCert=@ca.crt", "&keyStore=@client.pem"
	tryAll(t, p, server, map[string]attempt{
		"PEM": {parameters: verified + client},
		"Java's stores": {
			parameters: "sslMode=VERIFY_IDENTITY&trustCertificateKeyStoreUrl=file:@trust.jks&trustCertificateKeyStorePassword=PW" +
				"&clientCertificateKeyStoreUrl=file://@client.p12&clientCertificateKeyStoreType=PKCS12&clientCertificateKeyStorePassword=PW",
		},
		"any name":     {parameters: "sslMode=VERIFY_CA&serverSslCert=@ca.crt" + client, byName: true},
		"another name": {parameters: verified + client, byName: true, cause: "localhost"},
		"another authority": {
			parameters: "sslMode=VERIFY_CA&serverSslCert=@stranger.crt" + client,
			cause:      "unknown authority",
		},
		"no client certificate":         {parameters: verified, cause: "Access denied"},
		"an expired client certificate": {parameters: verified + "&keyStore=@expired.pem", cause: "expired certificate"},
	})
	t.Run("RDS IAM", func(t *testing.T) { testRDS(t, p, server) })
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	files := map[string]string{
		"root.crt":             p.read("ca.crt"),
		"server.crt":           p.read("server.crt"),
		"server.key":           p.read("server.key"),
		"postgresql.auto.conf": "ssl = on\nssl_ca_file = 'root.crt'\n",
		"pg_hba.conf": "host all postgres 127.0.0.1/32 trust\nhostssl all client 127.0.0.1/32 scram-sha-256 " +
			"clientcert=verify-full\n",
	}
	server := testenv.Server{Name: "postgres", URL: faults.StartServersWith(t, files, "postgres").Address("postgres")}
	e2e.NewDatabase(t, server).Exec(p.fill("CREATE USER client SUPERUSER PASSWORD 'PW'"))
	p.convert(
		"openssl pkcs12 -export -in client.crt -inkey client.key -out client.p12 -passout pass:PW",
		"openssl pkcs8 -topk8 -in client.key -outform DER -nocrypt -out client.pk8",
	)
	const verified, client = "sslmode=verify-full&sslrootcert=@ca.crt", "&sslcert=@client.crt&sslkey=@client.key"
	tryAll(t, p, server, map[string]attempt{
		"PEM":              {parameters: verified + client + "&channelBinding=require"},
		"pgJDBC's DER key": {parameters: verified + "&sslcert=@client.crt&sslkey=@client.pk8"},
		"PKCS12":           {parameters: verified + "&sslkey=@client.p12&sslpassword=PW"},
		"any name":         {parameters: "sslmode=verify-ca&sslrootcert=@ca.crt" + client, byName: true},
		"another name":     {parameters: verified + client, byName: true, cause: "wanted to match localhost"},
		"another authority": {
			parameters: "sslmode=verify-full&sslrootcert=@stranger.crt" + client,
			cause:      "unknown authority",
		},
		"no TLS":                        {parameters: "sslmode=disable", cause: "no encryption"},
		"no client certificate":         {parameters: verified, cause: "requires a valid client certificate"},
		"an expired client certificate": {parameters: verified + "&sslcert=@expired.pem", cause: "expired certificate"},
	})
	t.Run("RDS IAM", func(t *testing.T) { testRDS(t, p, server) })
}
