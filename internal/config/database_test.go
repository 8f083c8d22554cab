package config

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
)

func withURL(url string) file { return file{sink: "url = " + strconv.Quote(url)} }

func describeTLS(d db.Settings) string {
	switch {
	case d.TLS == nil:
		return "plain"
	case d.TLSOptional:
		return "preferred"
	case !d.TLS.InsecureSkipVerify:
		return "identity"
	case d.TLS.VerifyConnection != nil:
		return "ca"
	}
	return "required"
}

func TestURLs(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	_, authority := selfSigned(t)
	ca := "&serverSslCert=" + authority
	const pasted = "?useUnicode=true&amp;characterEncoding=UTF-8&amp;serverTimezone=UTC&amp;rewriteBatchedStatements=true&useSSL=false&allowPublicKeyRetrieval=true&"
	for url, want := range map[string]string{
		"JDBC:MySQL://DB:3307/shop/":                                       "mysql://db:3307/shop  preferred",
		"jdbc:mysql://db/shop" + pasted:                                    "mysql://db:3306/shop  plain",
		"jdbc:mysql://A:1, b,[::1]:2,b/s":                                  "mysql://a:1,b:3306,[::1]:2/s  preferred",
		"jdbc:mysql:loadbalance://[a,b:2]/s":                               "mysql://a:3306,b:2/s  preferred",
		"jdbc:mysql:replication://(host=a,port=1),(host=b)/s":              "mysql://a:1,b:3306/s  preferred",
		"jdbc:mysql://address=(host=::1)(type=source),b/s":                 "mysql://[::1]:3306,b:3306/s  preferred",
		"jdbc:postgresql://a,b:2/s?targetServerType=primary":               "postgresql://a:5432,b:2/s  preferred",
		"jdbc:mysql:///shop":                                               "mysql://localhost:3306/shop  preferred",
		"jdbc:mariadb://[::1]:1/my%20shop":                                 "mysql://[::1]:1/my shop  plain",
		"jdbc:mariadb://etl:p@s#s:%2F@db/shop":                             "mysql://etl@db:3306/shop p@s#s:/ plain",
		"jdbc:mariadb://db/shop?user=etl&password=1+0%=@":                  "mysql://etl@db:3306/shop 1+0%=@ plain",
		"jdbc:mysql://db/s?useSSL=true":                                    "mysql://db:3306/s  preferred",
		"jdbc:mysql://db/s?useSSL=true&requireSSL=true":                    "mysql://db:3306/s  required",
		"jdbc:mysql://db/s?verifyServerCertificate=true" + ca:              "mysql://db:3306/s  ca",
		"jdbc:mysql://db/s?sslMode=VERIFY_IDENTITY&useSSL=false":           "mysql://db:3306/s  identity",
		"jdbc:mysql://db/s?sslmode=disable&keyStore=x":                     "mysql://db:3306/s  plain",
		"jdbc:mariadb://db/s?useSsl":                                       "mysql://db:3306/s  identity",
		"jdbc:mariadb://db/s?useSsl=true&trustServerCertificate=true":      "mysql://db:3306/s  required",
		"jdbc:mariadb://db/s?useSsl=1&disableSslHostnameVerification" + ca: "mysql://db:3306/s  ca",
		"jdbc:mariadb://db/s?sslMode=trust":                                "mysql://db:3306/s  required",
		"jdbc:sqlite:data/shop.db?journal_mode=WAL": "sqlite:" +
			filepath.Join(folder, "data/shop.db") + "  plain",
		"jdbc:sqlite:file:///var/my%20shop.db": "sqlite:/var/my shop.db  plain",
	} {
		job := mustParse(t, withURL(url))
		d := job.Database
		if got := fmt.Sprint(d, " ", d.Password.Reveal(), " ", describeTLS(d)); got != want || job.Warnings != nil {
			t.Errorf("%s:\ngot  %s with warnings %q\nwant %s", url, got, job.Warnings, want)
		}
	}
}

func TestOptionsWinOverPropertiesAndPropertiesOverTheURL(t *testing.T) {
	d := mustParse(t, file{sink: `
		url = "jdbc:mysql://a:b@db/s?connectTimeout=1&socketTimeout=2000&allowLoadLocalInfile=false&tlsVersions=TLSv1.3"
		user = option, properties { user = property, password = property, connectTimeout = 1000 }`}).Database
	got := fmt.Sprint(d.User, " ", d.Password.Reveal(), " ", d.ConnectTimeout, d.SocketTimeout,
		d.Driver.(mysql.Driver).NoLocalInfile, d.TLS.MinVersion == tls.VersionTLS13)
	if got != "option property 1s 2s true true" {
		t.Errorf("got %s", got)
	}
}

func TestBadURLs(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://db/shop":                                     "is not a JDBC URL",
		"jdbc:mysql:db/shop":                                  "needs ://",
		"jdbc:oracle:thin:etl/hunter2@db":                     "not supported",
		"jdbc:mysql://a:1,b:99999/shop":                       "no valid host",
		"jdbc:mysql://(host=a,password=hunter2)/shop":         "no valid host",
		"jdbc:mysql+srv://a/shop":                             "this kind of URL is not supported",
		"jdbc:mysql://::1/shop":                               "no valid host",
		"jdbc:mysql://etl:12/hunter2@db/shop":                 "as %26 for &",
		"jdbc:mysql://etl:12?hunter2@db/shop":                 "no valid host",
		"jdbc:mysql://db/shop;password=hunter2":               "symbols in the database's name",
		"jdbc:mysql://db/s?sslMode=on":                        "must be one of",
		"jdbc:mysql://db/s?useSSL=maybe":                      "must be true or false",
		"jdbc:mysql://db/s?useSSL=false&requireSSL=true":      "contradicts",
		"jdbc:mysql://db/s?requiresSSL=true":                  "never ignored; did you mean requireSSL?",
		"jdbc:mysql://db/s?tlsCiphersuites=x":                 "not supported",
		"jdbc:mysql://db/s?trustCertificateKeyStoreUrl=x":     "cannot be read",
		"jdbc:mysql://db/s?serverRSAPublicKeyFile=-----BEGIN": "holds no RSA public key",
		"jdbc:mysql://db/s?sessionVariables=a=1":              "not supported",
		"jdbc:mysql://db/s?tlsVersions=TLSv1":                 "must list TLSv1.2",
		"jdbc:mysql://db/s?serverSslCert=no-such-file.pem":    "cannot be read",
		"jdbc:mysql://db/s?serverSslCert=-----BEGIN":          "holds no certificate",
		"jdbc:mysql://db/s?connectTimeout=5s":                 "number of milliseconds",
		"jdbc:sqlite:":                                        "in memory",
		"jdbc:sqlite::memory:":                                "in memory",
		"jdbc:sqlite:file:x?mode=memory":                      "in memory",
		"jdbc:sqlite:x?password=hunter2":                      "not supported",
	} {
		text := withURL(url).String()
		expectOneMistake(t, text, want)
		if _, err := parse(text); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: the password is in %v", url, err)
		}
	}
}

func TestURLWarnings(t *testing.T) {
	for query, want := range map[string]string{
		"serverTimezone=Asia/Shanghai": `set job.time_zone = "Asia/Shanghai"`,
		"connectionTimeZone=GMT%2B8":   `set job.time_zone = "+08:00"`,
		"connectionTimeZone=SERVER":    "job.time_zone",
		"conectTimeout=5":              "conectTimeout is unknown and ignored; did you mean connectTimeout?",
		"password=a&hunter2=b": "a parameter after the password is unknown and ignored; " +
			"move a password with symbols to the password option, or escape them, as %26 for &",
		"passhunter2":                   "a parameter that has no = is unknown",
		"sslMode=trust&serverSslCert=x": "the server is not verified",
		"createDatabaseIfNotExist=true": "is ignored",
	} {
		got := mustParse(t, withURL("jdbc:mysql://db/s?"+query)).Warnings
		if len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s:\ngot  %q\nwant %s", query, got, want)
		}
	}
	agreeing := withURL("jdbc:mysql://db/s?serverTimezone=GMT+8")
	agreeing.env = "job.time_zone = Asia/Shanghai"
	if got := mustParse(t, agreeing).Warnings; got != nil {
		t.Errorf("zones that agree: %q", got)
	}
}

// selfSigned returns a certificate for the host db, and the path of its PEM file.
func selfSigned(t *testing.T) (tls.Certificate, string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{DNSNames: []string{"db"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, path
}

func TestTLSModesVerifyWhatTheySay(t *testing.T) {
	certificate, ours := selfSigned(t)
	_, theirs := selfSigned(t)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			_ = connection.(*tls.Conn).Handshake()
			connection.Close()
		}
	}()
	for url, accepted := range map[string]bool{
		"other/s?sslMode=REQUIRED":                              true,
		"db/s?sslMode=VERIFY_IDENTITY":                          false,
		"other/s?sslMode=VERIFY_CA&serverSslCert=" + ours:       true,
		"db/s?sslMode=VERIFY_CA&serverSslCert=" + theirs:        false,
		"db/s?sslMode=VERIFY_IDENTITY&serverSslCert=" + ours:    true,
		"other/s?sslMode=VERIFY_IDENTITY&serverSslCert=" + ours: false,
		"db/s?serverSslCert=" + theirs:                          false,
	} {
		connection, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if err := tls.Client(connection, mustParse(t, withURL("jdbc:mysql://"+url)).Database.TLS).
			Handshake(); (err == nil) != accepted {
			t.Errorf("%s: the handshake gave %v", url, err)
		}
		connection.Close()
	}
}

func TestSameServer(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("a.db", nil, 0o600), os.Symlink("a.db", "link.db")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		one, other string
		same       bool
	}{
		{"mysql://etl@DB/a", "mariadb://etl@db:3306/b", true},
		{"mysql://etl@db/a", "mysql://root@db/a", false},
		{"mysql://db/a", "mysql://db:3307/a", false},
		{"sqlite:new.db", "sqlite:./new.db", true},
		{"sqlite:a.db", "sqlite:link.db", true},
		{"sqlite:a.db", "sqlite:new.db", false},
		{"sqlite:a.db", "mysql://db/a", false},
	} {
		one := mustParse(t, withURL("jdbc:"+c.one)).Database
		other := mustParse(t, withURL("jdbc:"+c.other)).Database
		if one.SameServer(other) != c.same {
			t.Errorf("%s and %s: want %v", one, other, c.same)
		}
	}
}

func TestSecretNeverShows(t *testing.T) {
	database := db.Settings{Driver: mysql.Driver{}, Password: "hunter2"}
	var shown bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&shown, verb+verb, database, database.Password)
	}
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "password", database.Password, "database", database)
	if err := json.NewEncoder(&shown).Encode(database); err != nil {
		t.Fatal(err)
	}
	if text := shown.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, `"Password":"***"`) {
		t.Error(text)
	}
}
