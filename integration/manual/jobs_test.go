//go:build integration

package manual

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestTheManualsWholeJobsRun(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, text := range blocks(t, page, "hocon") {
			if !strings.Contains(text, "\nsource {") {
				continue
			}
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				s := newShop(t, false)
				must(t, os.WriteFile(s.JobFile, []byte(s.local.Replace(text)), 0o600))
				s.run("spillway check orders.conf")
				s.run("spillway run orders.conf")
			})
		}
	}
}

// homes says where in a job a fragment goes, by its first word.
var homes = map[string]string{
	"env":                   "<top>",
	"transform":             "<top>",
	"budget":                "<env>",
	"error_handler":         "<env>",
	"sink":                  "<handler>",
	"format":                "<source>",
	"kafka.config":          "<source>",
	"debezium_decimal_mode": "<source>",
	"Lookup":                "<transform>",
	"table_options":         "<jdbc>",
	"write_mode":            "<jdbc>",
	"url":                   "<jdbc>",
	"TableMerge":            "<transform>",
	"primary_keys":          "<jdbc>",
	"table":                 "<jdbc>",
	"query":                 "<jdbc>",
	"schema":                "<source>",
	"date_format":           "<source>",
	"Kafka":                 "<sink>",
}

// frame reads change events, which may be of any table that a fragment names.
const frame = `env { job.name = orders, error_handler { mode = ROUTE, include_original_data = true, dlq.topic = letters
<handler>
}
<env>
}
<top>
source { Kafka { bootstrap.servers = "localhost:9092", topic = orders, schema = auto, format = debezium_json
<source>
} }
transform {
<transform>
}
sink { Jdbc { url = "jdbc:mysql://localhost/shop", table = orders
<jdbc>
}
<sink>
}
`

var (
	place       = regexp.MustCompile(`<[a-z]+>`)
	variable    = regexp.MustCompile(`\$\{([A-Z_]+)}`)
	authorities = regexp.MustCompile(`/etc/[a-z/]+\.(jks|crt)`)
)

// writeKerberosFiles returns a folder with the keytab that the manual names, and its krb5.conf.
func writeKerberosFiles(t *testing.T) string {
	folder := t.TempDir()
	keys := keytab.New()
	must(t, keys.AddEntry("etl", "EXAMPLE.COM", "secret", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	content, err := keys.Marshal()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "etl.keytab"), content, 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "krb5.conf"), nil, 0o600))
	return folder
}

// A fragment names servers that are not there, so it is checked and not run.
func TestTheManualsFragmentsPassCheck(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	certificate := filepath.Join(t.TempDir(), "ca.crt")
	must(
		t,
		os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}),
			0o600),
	)
	kerberos := writeKerberosFiles(t)
	for _, page := range pages(t) {
		for _, text := range blocks(t, page, "hocon") {
			if strings.Contains(text, "source {") {
				continue
			}
			text = strings.ReplaceAll(text, "/etc/spillway/etl.keytab", kerberos+"/etl.keytab")
			home, known := homes[strings.Fields(text)[0]]
			if !known {
				t.Fatalf("%s: no home for %s", page, text)
			}
			path := filepath.Join(t.TempDir(), filepath.Base(page)+".conf")
			job := place.ReplaceAllString(strings.Replace(frame, home, authorities.ReplaceAllString(text, certificate), 1), "")
			must(t, os.WriteFile(path, []byte(job), 0o600))
			var env []string
			for _, name := range variable.FindAllStringSubmatch(text, -1) {
				env = append(env, name[1]+"=a-long-secret-for-"+name[1])
			}
			env = append(env, "SLACK_WEBHOOK=https://hooks.example.com/a", "KRB5_CONFIG="+kerberos+"/krb5.conf",
				`KAFKA_JAAS=org.apache.kafka.common.security.scram.ScramLoginModule required username="etl" password="secret";`)
			e2e.Equal(t, "warnings for "+page,
				e2e.Start(t, e2e.Command{Args: []string{"check", "--offline", path}, Env: env}).Wait().Expect(0).Stderr, "")
		}
	}
}
