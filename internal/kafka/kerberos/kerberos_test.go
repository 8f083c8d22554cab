package kerberos

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
	"pgregory.net/rapid"

	"github.com/spillway/spillway/integration/testkit/proptest"
	"github.com/spillway/spillway/internal/retry"
)

func TestMain(m *testing.M) { proptest.Main(m, 100) }

var etl = Principal{Name: "etl", Realm: "SHOP.TEST"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readSite reads krb5.conf among some files, in which <dir> is their folder.
func readSite(t *testing.T, files map[string]string) (*Site, error) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "more"), 0o700))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "<dir>", dir)), 0o600))
	}
	t.Setenv("KRB5_CONFIG", filepath.Join(dir, "missing")+":"+filepath.Join(dir, "krb5.conf"))
	return ReadSite(os.ReadFile)
}

func TestKrb5ConfAsSitesWriteIt(t *testing.T) {
	const text = `includedir <dir>/more/
# A comment
[logging]
 default = FILE:/var/log/krb5libs.log
[libdefaults]
 default_realm = SHOP.TEST  # ours
 dns_lookup_kdc = off
 dns_canonicalize_hostname = fallback
 permitted_enctypes = rc4-hmac
 default_ccache_name = FILE:/run/%{uid}/cache
[realms]
 SHOP.TEST = {
  kdc = a.test
  auth_to_local_names = {
   kdc = nobody
  }
  kdc = [::1]:750
 }
 OTHER.TEST =
 {
  kdc = c.test
 }
[domain_realm]
 .Shop.test = SHOP.TEST
 old.shop.test = OTHER.TEST
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n")} {
		site, err := readSite(t, map[string]string{
			"krb5.conf":            saved,
			"more/crypto-policies": "[libdefaults]\npermitted_enctypes = aes256-sha2, DEFAULT -aes128-cts camellia",
			"more/realm.conf":      "[realms]\nSHOP.TEST = {\nkdc = first.test:89\n}",
			"more/realm.conf.old":  "[libdefaults]\ndefault_realm = OLD.TEST",
		})
		must(t, err)
		t.Setenv("KRB5CCNAME", "")
		user, err := site.Principal("etl")
		must(t, err)
		cache, err := site.CacheFile("")
		must(t, err)
		got := fmt.Sprintln(user, site.library.Realms[0].KDC, site.library.Realms[1].KDC,
			site.library.LibDefaults.DefaultTGSEnctypeIDs, cache,
			site.realmOf("b.shop.test"), site.realmOf("b.old.shop.test"), site.realmOf("shop.test") == "")
		want := fmt.Sprintf("etl@SHOP.TEST [first.test:89 a.test:88 [::1]:750] [c.test:88] [20 18 19] /run/%d/cache "+
			"SHOP.TEST OTHER.TEST true\n", os.Getuid())
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

func TestMistakesInKrb5Conf(t *testing.T) {
	for text, want := range map[string]string{
		"include <dir>/krb5.conf":                      "includes itself",
		"includedir <dir>/none":                        "no such file",
		"[realms]\n}":                                  "line 2: expected name = value",
		"[libdefaults]\npermitted_enctypes = rc4-hmac": "allow no AES",
	} {
		if _, err := readSite(t, map[string]string{"krb5.conf": text}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func keytabWith(t *testing.T, cipher int32) []byte {
	table := keytab.New()
	must(t, table.AddEntry(etl.Name, etl.Realm, "a password", time.Unix(0, 0), 1, cipher))
	content, err := table.Marshal()
	must(t, err)
	return content
}

func TestOnlyAESKeysAreUsed(t *testing.T) {
	site, err := profile{}.site()
	must(t, err)
	if _, err := site.Keys(keytabWith(t, etypeID.RC4_HMAC), etl); !strings.Contains(fmt.Sprint(err), "has no AES key") {
		t.Errorf("got %v", err)
	}
	keys, err := site.Keys(keytabWith(t, etypeID.AES128_CTS_HMAC_SHA1_96), etl)
	must(t, err)
	if want := []int32{17, 18, 20, 19}; !slices.Equal(keys.ciphers, want) {
		t.Errorf("the KDC is offered %v, want %v", keys.ciphers, want)
	}
}

func TestAKeytabThatIsCutShortIsRefusedAndNotQuoted(t *testing.T) {
	site, err := profile{}.site()
	must(t, err)
	whole := keytabWith(t, etypeID.AES256_CTS_HMAC_SHA1_96)
	for length := range len(whole) {
		_, err := site.Keys(whole[:length], etl)
		if fmt.Sprint(err) != "is not a keytab, or is cut short" {
			t.Errorf("%d bytes: got %v", length, err)
		}
	}
}

func TestNoChallengePassesWithoutTheKey(t *testing.T) {
	s := session{types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: make([]byte, 16)}}
	rapid.Check(t, func(t *rapid.T) {
		header := []byte{5, 4, 1, 0xff, 0, rapid.ByteRange(0, 12).Draw(t, "the checksum's length")}
		challenge := slices.Concat(header, rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "the rest"))
		if done, _, err := s.Challenge(challenge); done || !retry.IsPermanent(err) {
			t.Fatalf("got %v, %v", done, err)
		}
	})
}

func TestATicketServesToItsEndWhileTheKDCIsDown(t *testing.T) {
	// This KDC hangs up on everyone.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			_ = client.Close()
		}
	}()
	site, err := readSite(t, map[string]string{"krb5.conf": fmt.Sprintf(
		"[libdefaults]\nudp_preference_limit = 0\n[realms]\nSHOP.TEST = {\nkdc = %s\n}", listener.Addr())})
	must(t, err)
	keys, err := site.Keys(keytabWith(t, etypeID.AES256_CTS_HMAC_SHA1_96), etl)
	must(t, err)
	m := Login{Site: site, Service: "kafka", User: etl, Keys: keys}.Mechanism().(*mechanism)
	old := &broker{ticket: ticket{owner: etl, ends: time.Now().Add(time.Hour)}}
	m.brokers["b.test"] = old
	if got, err := m.awaitTicket(t.Context(), "b.test"); err != nil || got.owner != etl || old.failure == nil {
		t.Errorf("got the ticket of %v and %v, after %v", got.owner, err, old.failure)
	}
	old.ticket.ends = time.Now()
	_, _, err = m.Authenticate(t.Context(), "b.test:9092")
	if retry.IsPermanent(err) || !errors.As(err, new(net.Error)) ||
		!strings.Contains(err.Error(), "no KDC of SHOP.TEST answers") {
		t.Errorf("got %v, want an outage", err)
	}
}
