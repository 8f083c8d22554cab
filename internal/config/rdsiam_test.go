package config

import (
	"fmt"
	"strings"
	"testing"
)

func withDatabase(url, more string) file { return file{sink: fmt.Sprintf("url = %q, %s", url, more)} }

func TestRDSIAMMistakes(t *testing.T) {
	const mysql = "jdbc:mysql://db/shop?sslMode=VERIFY_IDENTITY&user=etl&"
	for url, want := range map[string]string{
		"jdbc:mysql://etl@db/shop?wrapperPlugins=iam":                                 "does not require TLS; add sslMode=",
		"jdbc:mariadb://etl@db/shop?credentialType=AWS-IAM":                           "does not require TLS",
		"jdbc:aws-wrapper:postgresql://etl@db/shop?wrapperPlugins=iam":                "does not require TLS; add sslmode=",
		"jdbc:postgresql://etl@db/shop?wrapperPlugins=iam&sslmode=disable":            "does not require TLS",
		"jdbc:postgresql://db/shop?wrapperPlugins=iam&sslmode=verify-full":            "has no user",
		"jdbc:mysql://etl@a,b/shop?wrapperPlugins=iam&sslMode=REQUIRED&iamHost=c":     "names one server",
		mysql + "wrapperPlugins=iam&password=hunter2":                                 "has a password too",
		mysql + "wrapperPlugins=awsSecretsManager":                                    "awsSecretsManager is not supported",
		mysql + "wrapperPlugins=iam&iamDefaultPort=70000":                             "must be a port",
		mysql + "wrapperPlugins=iam&iamRegion=a&region=b":                             "differs from iamRegion",
		mysql + "credentialType=ENV":                                                  "only AWS-IAM",
		mysql + "credentialType=AWS-IAM&secretKey=hunter2":                            "needs both",
		mysql + "credentialType=AWS-IAM&secretKey=hunter2&accessKeyId=a&awsProfile=b": "keep one",
	} {
		text := withDatabase(url, "").String()
		expectOneMistake(t, text, want)
		if _, err := parse(text); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("a secret is quoted: %v", err)
		}
	}
}

func TestRDSIAMAsJavaUsersWriteIt(t *testing.T) {
	for f, warning := range map[file]string{
		withDatabase("jdbc:aws-wrapper:postgresql://db/shop?sslmode=verify-full",
			"user = etl, properties { wrapperPlugins = iam, iamExpiration = 600, awsProfile = none }"): "",
		withDatabase("jdbc:mariadb://db/shop?credentialType=aws-iam&sslMode=verify-full", "user = etl"): "",
		withDatabase("jdbc:mysql://etl@db/shop?wrapperPlugins=iam&sslMode=REQUIRED", ""):                "not verified",
		withDatabase("jdbc:aws-wrapper:mysql://etl@db/shop?wrapperPlugins=efm2,iam&sslMode=VERIFY_IDENTITY",
			""): "efm2, which is ignored",
	} {
		j := mustParse(t, f)
		warned := fmt.Sprint(j.Warnings)
		if j.Bookkeeping.Tokens == nil || !strings.Contains(warned, warning) || warning == "" && j.Warnings != nil {
			t.Errorf("%s\nhas the tokens %v, and warns %s", f, j.Bookkeeping.Tokens, warned)
		}
	}
}
