//go:build integration

package security

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

const (
	krb5Module          = "com.sun.security.auth.module.Krb5LoginModule required "
	brokerKerberosLogin = krb5Module +
		`useKeyTab=true storeKey=true isInitiator=false keyTab="@kafka.keytab" principal="kafka/localhost\u0040KAFKA.TEST";`

	gssapi = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\n" +
		"sasl.jaas.config=" + krb5Module
)

// kdc is MIT's, with the realms KAFKA.TEST and PEOPLE.TEST. The broker takes etl-anything for the user etl.
type kdc struct {
	*faults.Servers
	pki
}

func startKDC(t *testing.T, p pki) kdc {
	d := kdc{faults.StartServers(t, "kdc"), p}
	d.admin("KAFKA.TEST", "addprinc -randkey kafka/localhost", "ktadd -k @kafka.keytab kafka/localhost")
	return d
}

// run runs one of MIT's tools.
func (d kdc) run(line string) { d.convert(d.Path("kdc", "with") + " " + line) }

func (d kdc) admin(realm string, commands ...string) {
	for _, command := range commands {
		d.run("kadmin.local -p admin -r " + realm + " " + command)
	}
}

// addUser makes NAME.keytab, and returns the properties that log in with it.
func (d kdc) addUser(name, options string) string {
	d.admin("KAFKA.TEST", "addprinc -randkey "+options+" "+name, "ktadd -k @"+name+".keytab "+name)
	return withKeytab(name, name)
}

func withKeytab(file, principal string) string {
	return fmt.Sprintf(`%suseKeyTab=true storeKey=true keyTab="@%s.keytab" principal="%s";`+"\n", gssapi, file, principal)
}

func (d kdc) env() string { return "KRB5_CONFIG=" + d.Path("kdc", "krb5.conf") }

func testKerberos(t *testing.T, k securedKafka) {
	d := k.kdc
	etl := d.addUser("etl", "")
	d.run("kinit -k -t @etl.keytab -c @etl.cache etl")
	d.admin("PEOPLE.TEST", "addprinc -randkey etl-abroad", "ktadd -k @abroad.keytab etl-abroad")
	d.admin("KAFKA.TEST", "addprinc -randkey etl/worker.example", "ktadd -k @worker.keytab etl/worker.example",
		"addprinc -randkey etl-sha2", "ktadd -k @sha2.keytab -e aes256-sha2:normal etl-sha2")
	// Its keytab keeps the old keys beside the new, from the same second.
	rotated := d.addUser("etl-rotated", "")
	d.admin("KAFKA.TEST", "ktadd -k @etl-rotated.keytab etl-rotated")

	for name, properties := range map[string]string{
		"a keytab":                        withKeytab("etl", "etl<at>KAFKA.TEST"),
		"a principal with a host":         withKeytab("worker", "etl/worker.example"),
		"a user of another realm":         withKeytab("abroad", "etl-abroad<at>PEOPLE.TEST"),
		"a keytab with only SHA-2":        withKeytab("sha2", "etl-sha2"),
		"a keytab with old keys too":      rotated,
		"the cache in KRB5CCNAME":         gssapi + "useTicketCache=true;",
		"a keytab behind a missing cache": strings.Replace(etl, ";", ` useTicketCache=true ticketCache="@none";`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			expectRun(t, k.sandbox(t, k.kerberos), k.job(properties), d.env(), "KRB5CCNAME=FILE:"+k.path("etl.cache"))
		})
	}

	stale := d.addUser("etl-stale", "")
	staleUnasked := d.addUser("etl-unasked", "-requires_preauth")
	d.admin("KAFKA.TEST", "cpw -randkey etl-stale", "cpw -randkey etl-unasked")
	gone := d.addUser("etl-gone", "")
	d.admin("KAFKA.TEST", "delprinc etl-gone", "addprinc -randkey other/localhost")
	for name, c := range map[string]struct{ properties, cause string }{
		"an old keytab":                 {stale, "key of etl-stale@KAFKA.TEST is not the one that the KDC has"},
		"an old keytab with no preauth": {staleUnasked, "key of etl-unasked@KAFKA.TEST is not the one that the KDC has"},
		"an unknown user":               {gone, "the KDC does not know etl-gone@KAFKA.TEST"},
		"a locked user":                 {d.addUser("etl-locked", "-allow_tix"), "etl-locked@KAFKA.TEST is locked"},
		"an unknown service": {strings.Replace(etl, "name=kafka", "name=kafak", 1),
			"the KDC does not know kafak/localhost@KAFKA.TEST"},
		"another service's ticket": {strings.Replace(etl, "name=kafka", "name=other", 1), "SASL_AUTHENTICATION_FAILED"},
		"a user with no rights":    {d.addUser("nobody", ""), "AUTHORIZATION_FAILED"},
		"no cache":                 {gssapi + `useTicketCache=true ticketCache="@none";`, "run kinit"},
		"another user's cache": {gssapi + `useTicketCache=true ticketCache="@etl.cache" principal="nobody";`,
			"is that of etl@KAFKA.TEST"},
	} {
		t.Run(name, func(t *testing.T) {
			expectRefusal(t, k.sandbox(t, k.kerberos), k.job(c.properties), c.cause, d.env())
		})
	}

	t.Run("every client, by default and over TLS", func(t *testing.T) {
		properties := saslOverTLS + "sasl.jaas.config=" + krb5Module +
			`useKeyTab=true keyTab="@etl.keytab" principal="etl" serviceName="kafka";`
		testEveryClientWith(t, k, k.saslTLS, properties, d.env())
	})
	t.Run("a renewed keytab is picked up", func(t *testing.T) {
		s := k.sandbox(t, k.kerberos)
		j := k.job(stale)
		j.Streaming = true
		s.WriteJob(j)
		s.Produce(good)
		member := e2e.Start(t, e2e.Command{Args: []string{"run", s.Dir}, Env: []string{d.env()}})
		e2e.Eventually(t, "the refusal", func() bool { return strings.Contains(member.Log(), "get a new keytab") })
		d.admin("KAFKA.TEST", "ktadd -k @etl-stale.keytab etl-stale")
		e2e.Eventually(t, "a row", func() bool { return s.Count("t") == 1 })
		expect(t, member.Stop(syscall.SIGTERM), 0)
	})
	t.Run("tickets that end, and a KDC that is down", func(t *testing.T) { testRenewal(t, k) })
}

// testEveryClientWith has the source, its letters, a Kafka sink and the commands all log in in one way.
func testEveryClientWith(t *testing.T, k securedKafka, listener, properties string, env ...string) {
	s := k.sandbox(t, listener)
	copies := s.Name + ".copies"
	s.CreateTopic(copies, 1, nil)
	j := k.job(properties)
	j.Sink = fmt.Sprintf("table = t }\nKafka { bootstrap.servers = %q, topic = %q, %s", listener, copies,
		k.config(properties))
	s.WriteJob(j)
	s.Produce("{broken")
	k.write("rows.jsonl", good+"\n")
	expect(t, runWith(t, s, env, "feed", k.path("rows.jsonl")), 0)
	for _, command := range []string{"check", "run", "status", "verify"} {
		expect(t, runWith(t, s, env, command), 0)
	}
	e2e.Equal(t, "rows", s.Count("t"), 1)
	e2e.Equal(t, "copies", len(s.Read(copies)), 1)
	e2e.Equal(t, "letters", len(s.Letters()), 1)

	k.write("client.properties", k.fill(properties))
	expect(t, e2e.Start(t, e2e.Command{Env: env, Args: []string{
		"dlq", "redrive", "--yes", "--brokers", listener, "--topic", s.LetterTopic,
		"--kafka-config-file", k.path("client.properties"),
	}}).Wait(), 0)
	e2e.EqualList(t, "the topic's end after a redrive", s.Ends(s.Name), 3)
}

// testRenewal has tickets that last for four seconds. One member has a keytab, and one a cache.
func testRenewal(t *testing.T, k securedKafka) {
	d := k.kdc
	byKeytab, byCache := k.sandbox(t, k.kerberos), k.sandbox(t, k.kerberos)
	start := func(s *e2e.Sandbox, properties string) *e2e.Process {
		j := k.job(properties)
		j.Streaming = true
		s.WriteJob(j)
		return s.StartMember(d.env())
	}
	awaitLog := func(member *e2e.Process, text string) {
		t.Helper()
		e2e.Eventually(t, text, func() bool { return strings.Contains(member.Log(), text) || member.Exited() })
		e2e.Equal(t, "the member has exited", member.Exited(), false)
	}
	write := func(s *e2e.Sandbox, total int) {
		t.Helper()
		s.Produce(good)
		e2e.Eventually(t, fmt.Sprint(total, " rows"), func() bool { return s.Count("t") == total })
	}
	brief := d.addUser("etl-brief", "-maxlife 4seconds")

	d.Kill("kdc")
	keytabMember := start(byKeytab, brief)
	awaitLog(keytabMember, "no KDC of KAFKA.TEST answers")
	d.Start("kdc")
	write(byKeytab, 1)

	// The cache's first ticket must last until its member has started, however slow that is.
	d.run("kinit -k -t @etl.keytab -c @brief.cache etl")
	d.admin("KAFKA.TEST", "modprinc -maxlife 4seconds kafka/localhost")
	cacheMember := start(byCache, gssapi+`useTicketCache=true ticketCache="@brief.cache";`)
	write(byCache, 1)

	logged := len(keytabMember.Log())
	d.Kill("kdc")
	must(t, os.Remove(k.path("brief.cache")))
	e2e.Eventually(t, "the ticket to end", func() bool {
		return strings.Contains(keytabMember.Log()[logged:], "no KDC of KAFKA.TEST answers")
	})
	awaitLog(cacheMember, "run kinit")
	d.Start("kdc")
	d.run("kinit -k -t @etl.keytab -c @brief.cache etl")
	write(byKeytab, 2)
	write(byCache, 2)
	expect(t, keytabMember.Stop(syscall.SIGTERM), 0)
	expect(t, cacheMember.Stop(syscall.SIGTERM), 0)
}
