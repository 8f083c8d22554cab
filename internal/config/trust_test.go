package config

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnUncheckedNameNeedsTheJobsOwnAuthority(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for url, cure := range map[string]string{
		"postgresql://db/s?sslmode=verify-ca":                    "sslmode=verify-full",
		"postgresql://db/s?sslmode=verify-ca&sslrootcert=":       "sslmode=verify-full",
		"postgresql://db/s?sslmode=verify-ca&sslrootcert=system": "sslmode=verify-full",
		"postgresql://db/s?sslmode=require&sslrootcert=system":   "sslmode=verify-full",
		"mysql://db/s?sslMode=VERIFY_CA":                         "sslMode=VERIFY_IDENTITY",
		"mysql://db/s?verifyServerCertificate=true":              "sslMode=VERIFY_IDENTITY",
		"mariadb://db/s?sslMode=verify-ca":                       "sslMode=VERIFY_IDENTITY",
		"mariadb://db/s?useSsl=1&disableSslHostnameVerification": "sslMode=VERIFY_IDENTITY",
	} {
		expectOneMistake(t, withURL("jdbc:"+url).String(), cure)
	}
	anyName := withKafkaConfig(`security.protocol = SSL, ssl.endpoint.identification.algorithm = ""`)
	expectOneMistake(t, anyName.String(), "ssl.truststore.location")
}

func TestPostgresTrustsTheRootCertificateOfTheHomeFolder(t *testing.T) {
	certificate, file := selfSigned(t)
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.Mkdir(filepath.Join(home, ".postgresql"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(file, filepath.Join(home, ".postgresql", "root.crt")); err != nil {
		t.Fatal(err)
	}
	root, err := x509.ParseCertificate(certificate.Certificate[0])
	if err != nil {
		t.Fatal(err)
	}
	ours := x509.NewCertPool()
	ours.AddCert(root)
	for parameters, want := range map[string]struct {
		mode    string
		trusted bool
	}{
		"sslmode=verify-ca":                      {"ca", true},
		"sslmode=verify-full":                    {"identity", true},
		"sslmode=verify-full&sslrootcert=system": {"identity", false},
		"sslrootcert=system":                     {"identity", false},
		"sslmode=require":                        {"required", false},
		"ssl=true&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory": {"identity", false},
	} {
		database := mustParse(t, withURL("jdbc:postgresql://db/s?"+parameters)).Database
		mode := describeTLS(database)
		trusted := ours.Equal(database.TLS.RootCAs)
		if mode != want.mode || trusted != want.trusted {
			t.Errorf("%s: got %s and %v, want %+v", parameters, mode, trusted, want)
		}
	}
}

func TestARootCertificateThatIsNotUsedIsAWarning(t *testing.T) {
	_, file := selfSigned(t)
	warnings := mustParse(t, withURL("jdbc:postgresql://db/s?sslrootcert="+file)).Warnings
	if !strings.Contains(strings.Join(warnings, "\n"), "the server is not verified") {
		t.Errorf("got the warnings %q", warnings)
	}
}
