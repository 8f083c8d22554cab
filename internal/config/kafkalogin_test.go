package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

const (
	kerberosLine = kerberosModule + " required "
	kafkaService = "sasl.kerberos.service.name = kafka"
)

// writeKerberosFiles returns the folder of krb5.conf and etl.keytab, and the options that use that keytab.
func writeKerberosFiles(t *testing.T) (dir, useKeytab string) {
	dir = t.TempDir()
	table := keytab.New()
	added := table.AddEntry("etl", "SHOP.TEST", "hunter2", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96)
	content, err := table.Marshal()
	const realms = "[libdefaults]\ndefault_realm = SHOP.TEST\ndns_lookup_kdc = false\n" +
		"[realms]\nSHOP.TEST = {\nkdc = kdc.test\n}"
	err = errors.Join(added, err, os.WriteFile(filepath.Join(dir, "etl.keytab"), content, 0o600),
		os.WriteFile(filepath.Join(dir, "krb5.conf"), []byte(realms), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("KRB5_CONFIG", filepath.Join(dir, "krb5.conf"))
	t.Setenv("KRB5CCNAME", "KEYRING:persistent:1")
	return dir, fmt.Sprintf(`%suseKeyTab=true keyTab="%s/etl.keytab" `, kerberosLine, dir)
}

func TestKerberosMistakes(t *testing.T) {
	dir, useKeytab := writeKerberosFiles(t)
	etl := useKeytab + "principal=etl "
	gssapi := func(jaas string) file { return withLogin("GSSAPI", jaas+";", kafkaService) }
	for _, c := range []message{
		{withKafkaConfig("security.protocol = SASL_SSL"), "the default, GSSAPI, needs Krb5LoginModule"},
		{withKafkaConfig("security.protocol = SASL_SSL, sasl.mechanism = GSSAPI"), "needs sasl.jaas.config"},
		{gssapi(plainLogin), "this login module is not supported"},
		{gssapi(kerberosLine), "needs useKeyTab=true or useTicketCache=true"},
		{gssapi(kerberosLine + "keyTab=x principal=etl"), "add useKeyTab=true"},
		{gssapi(useKeytab), "needs a keyTab and a principal"},
		{gssapi(etl + "ticketCache=x"), "add useTicketCache=true"},
		{gssapi(etl + "password=hunter2"), "has an unknown option"},
		{gssapi(etl + "serviceName=other"), "differs from sasl.kerberos.service.name"},
		{withLogin("GSSAPI", etl+";", ""), "needs sasl.kerberos.service.name"},
		{gssapi(useKeytab + "principal=elt"), "has no key of elt@SHOP.TEST; it has etl@SHOP.TEST"},
		{gssapi(useKeytab + `principal="etl@shop.test"`), "names no kdc for the realm shop.test"},
		{gssapi(strings.Replace(etl, "etl.keytab", "none", 1)), "its keyTab names a file that cannot be read"},
		{gssapi(strings.Replace(etl, "etl.keytab", "krb5.conf", 1)), "its keyTab is not a keytab"},
		{gssapi(kerberosLine + "useTicketCache=true"), "is of the type KEYRING"},
	} {
		expectOneMistake(t, c.file.String(), c.want)
	}
	t.Setenv("KRB5_CONFIG", filepath.Join(dir, "none"))
	expectOneMistake(t, gssapi(etl).String(), "needs krb5.conf: there is no "+dir)
}

const (
	iamLine       = iamModule + " required "
	iamAsBearer   = "sasl.login.callback.handler.class = " + iamBearerHandler
	iamBearerLine = bearerModule + " required "
)

func TestIAMMistakes(t *testing.T) {
	iam := func(options string) file { return withLogin("AWS_MSK_IAM", iamLine+options+";", "") }
	for _, c := range []message{
		{withKafkaConfig("security.protocol = SASL_PLAINTEXT, sasl.mechanism = AWS_MSK_IAM"), "in clear text"},
		{withKafkaConfig("security.protocol = SASL_PLAINTEXT, sasl.mechanism = OAUTHBEARER, " + iamAsBearer), "in clear text"},
		{withLogin("AWS_MSK_IAM", plainLogin, ""), "this login module is not supported"},
		{withLogin("AWS_MSK_IAM", iamLine, "sasl.client.callback.handler.class = x"), "only AWS's handlers"},
		{withLogin("PLAIN", plainLogin, iamAsBearer), "with this sasl.mechanism, this class"},
		{withLogin("OAUTHBEARER", iamBearerLine, iamAsBearer+", sasl.oauthbearer.token.endpoint.url = x"), "keep one"},
		{iam("awsProfile=etl"), "has an unknown option"},
		{iam("awsRoleExternalId=hunter2"), "no awsRoleArn"},
		{iam("awsRoleArn=a awsProfileName=b"), "has both"},
		{iam("awsRoleArn=a awsRoleSecretAccessKey=hunter2"), "needs both"},
	} {
		expectOneMistake(t, c.file.String(), c.want)
	}
}

func TestLoginsAsJavaUsersWriteThem(t *testing.T) {
	_, useKeytab := writeKerberosFiles(t)
	cache := kerberosLine + `useTicketCache=true ticketCache="/a/cache" `
	for f, warning := range map[file]string{
		withLogin(`""`, useKeytab+`storeKey=true useTicketCache=false client=true principal="etl@SHOP.TEST";`,
			kafkaService+", sasl.kerberos { kinit.cmd = kinit, ticket.renew.jitter = 0.05 }"): "",
		withLogin("GSSAPI", cache+"serviceName=kafka;", kafkaService):                                  "",
		withLogin("GSSAPI", cache+"renewTGT=true;", kafkaService):                                      "does not renew",
		withLogin("PLAIN", plainLogin+"username=u password=p;", kafkaService):                          "is ignored",
		withLogin("AWS_MSK_IAM", iamLine+";", "sasl.client.callback.handler.class = x."+iamHandler):    "",
		withLogin("OAUTHBEARER", iamBearerLine+"awsProfileName=none awsDebugCreds=true;", iamAsBearer): "",
	} {
		j := mustParse(t, f)
		warned := fmt.Sprint(j.Warnings)
		if len(j.Source.ClientOptions) != 2 || !strings.Contains(warned, warning) || warning == "" && j.Warnings != nil {
			t.Errorf("%s\nhas %d options, want TLS and SASL, and warns %s", f, len(j.Source.ClientOptions), warned)
		}
	}
}
