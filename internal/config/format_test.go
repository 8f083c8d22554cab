package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/format"
)

const (
	someRegistry = `schema_registry { url = "http://registry:8081" }, `
	idAvroSchema = `avro_schema = """{"type":"record","name":"r","fields":[{"name":"id","type":"int"}]}""", `
	twoMessages  = `protobuf_schema = """syntax = "proto3"; package p; message A {} message B { int32 id = 1; }""", `
	idField      = "schema = null, schema { fields { id = int } }, "
)

func TestEachFormatReadsItsMessage(t *testing.T) {
	for source, message := range map[string]string{
		`format = TEXT, field_delimiter = "|", unknown_fields = ignore, ` + idField: "7|x",
		"format = csv, " + idField:                                                     `"7"`,
		"format = avro, " + idField:                                                    "\x02\x0e",
		"format = avro, schema = null, " + idAvroSchema:                                "\x0e",
		"format = avro, strip_schema_registry_header = true, " + idAvroSchema:          "\x00\x00\x00\x00\x01\x0e",
		"format = avro, registry_framed = false, " + someRegistry + idAvroSchema:       "\x0e",
		"format = protobuf, schema = null, protobuf_message_name = B, " + twoMessages:  "\x08\x07",
		"format = debezium_json, debezium_record_include_schema = true":                `{"op":"c","after":{"id":7}}`,
		"format = debezium_json, debezium_record_table_filter { table_name = t }":      `{"op":"c","after":{"id":7},"source":{"table":"t"}}`,
		"format = canal_json, " + someRegistry:                                         `{"type":"INSERT","data":[{"id":7}]}`,
		"format = maxwell_json, schema = null":                                         `{"type":"insert","data":{"id":7}}`,
		"format = ogg_json":                                                            `{"op_type":"I","after":{"id":7}}`,
		"format = compatible_kafka_connect_json, value_converter_schema_enabled = off": `{"id":7}`,
	} {
		job, err := parse(file{source: source}.String())
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		got := format.New(job.Source.Feeds[0].Format).Decode([]byte(message), nil)[0]
		if got.Row.Schema == nil || got.Row.Schema.Field(0).Name != "id" || got.Row.Values[0].Int() != 7 {
			t.Errorf("%s: %+v", source, got)
		}
	}
}

func TestARegistryStandsForASchema(t *testing.T) {
	config := mustParse(t, file{source: someRegistry + "schema = null"}).Source.Feeds[0].Format
	if config.Name != format.JSON || config.Framing != format.Framed || !config.Shape().Open() || config.Registry == nil {
		t.Errorf("%+v", config)
	}
}

func TestFormatMistakes(t *testing.T) {
	for source, want := range map[string]string{
		"format = debezium": "format: is not a format; ",
		"format = csv": "schema: the format csv needs its fields " +
			"listed in order; write schema {",
		"format = avro": "format: needs the schema that the " +
			"messages were written with; add schema_registry",
		"format = protobuf": "or protobuf_schema",
		`format = avro, avro_schema = "{"`: "avro_schema: is not an Avro schema: it " +
			"is not valid JSON",
		"format = protobuf, " + twoMessages: "set it to one of p.A, p.B",
		`format = protobuf, protobuf_schema = "message {"`: "protobuf_schema: is not a Protobuf " +
			"schema: line 1:",
		`format = csv, field_delimiter = "\n", ` + idField:                     "field_delimiter: cannot separate fields",
		"registry_framed = true":                                               "registry_framed: needs a registry",
		`schema_registry = "http://me:hunter2@r"`:                              "schema_registry: must be a block",
		"schema_registry { user = me }":                                        "url",
		`schema_registry { url = "me:hunter2@r" }`:                             "url: is not an http or https URL",
		`schema_registry { url = "http://me:1/hunter2@r" }`:                    "url: is not an http or https URL",
		someRegistry + "schema_registry { password = hunter2 }":                "add the user",
		someRegistry + "schema_registry { basic.auth.user.info = hunter2 }":    "must be user:password",
		someRegistry + "schema_registry { user = me, token = hunter2 }":        "keep one of the two",
		someRegistry + `schema_registry { ssl.truststore.location = "a.jks" }`: "names a file that cannot be read",
	} {
		_, err := parse(file{source: source}.String())
		text := fmt.Sprint(err)
		if !strings.HasPrefix(text, "job.conf:2: ") || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s:\n%v", source, err)
		}
	}
}

func TestARegistryWithAClientCertificateAndALogin(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "a:b,c" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte("[]"))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	certificate := write("CERTIFICATE", server.Certificate().Raw)
	keyFile := write("PRIVATE KEY", key)
	withLogin := strings.Replace(server.URL, "//", "//me:a:b,c@", 1)
	for keys, url := range map[string]string{
		`user = me, password = "a:b,c", ca_file = %q, cert_file = %q, key_file = %q`: server.URL,
		`ca_file = %q, cert_file = %q, key_file = %q`:                                withLogin + ", " + withLogin,
		`basic.auth.credentials.source = USER_INFO, basic.auth.user.info = "me:a:b,c", ssl.ca.location = %q, ` +
			`ssl.certificate.location = %q, ssl.key.location = %q`: server.URL,
	} {
		job := mustParse(t,
			file{source: fmt.Sprintf("schema_registry { url = %q, "+keys+" }", url, certificate, certificate, keyFile)})
		if err := job.Source.Feeds[0].Format.Registry.Ping(t.Context()); err != nil || len(job.Warnings) > 0 {
			t.Errorf("%s: %v %v", keys, err, job.Warnings)
		}
	}
}
