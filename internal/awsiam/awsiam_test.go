package awsiam

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestRegionsInNames(t *testing.T) {
	for host, want := range map[string]string{
		"b-1.shop.a1b2c3.c2.kafka.eu-west-1.amazonaws.com":        "eu-west-1",
		"boot-x.c1.kafka-serverless.us-gov-east-1.amazonaws.com.": "us-gov-east-1",
		"vpce-1.kafka.us-east-1.vpce.amazonaws.com":               "us-east-1",
		"db-eu-west-2.cluster-abc.AP-SOUTH-1.rds.amazonaws.com":   "ap-south-1",
		"shop.abc.rds.cn-north-1.amazonaws.com.cn":                "cn-north-1",
		"shop.abc.cn-northwest-1.rds.amazonaws.com.cn":            "cn-northwest-1",
		"shop.abc.eu-west-1.rds.amazonaws.com.elsewhere.example":  "",
		"kafka.eu-west-1.example.com":                             "",
	} {
		if got := regionIn(host); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

// withProfile makes a file the only source of credentials, and returns a function that writes it.
func withProfile(t *testing.T) (*Signer, func(lines string)) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	file := filepath.Join(t.TempDir(), "config")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", file)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file+".none")
	return NewSigner(Identity{Profile: "etl", Region: "eu-west-1"}), func(lines string) {
		if err := os.WriteFile(file, []byte("[profile etl]\n"+lines), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestARenewedFileOfCredentialsIsRead(t *testing.T) {
	signer, write := withProfile(t)
	for _, key := range []string{"OLD", "NEW"} {
		write("aws_secret_access_key = x\naws_access_key_id = " + key)
		token, err := signer.DatabaseToken(t.Context(), "db.test:5432", "etl")
		if err != nil || !strings.Contains(token.Reveal(), "X-Amz-Credential="+key) {
			t.Errorf("got %s and %v, want the key %s", token.Reveal(), err, key)
		}
		signer.reloadAt = signer.reloadAt.Add(-rereadEvery - time.Second)
	}
}

func TestTheOutputOfACredentialProcessIsNotQuoted(t *testing.T) {
	signer, write := withProfile(t)
	write("credential_process = echo hunter2")
	_, err := signer.DatabaseToken(t.Context(), "db.test:5432", "etl")
	if text := fmt.Sprint(err); strings.Contains(text, "hunter2") || !strings.Contains(text, "credential_process") {
		t.Errorf("got %v", err)
	}
}
