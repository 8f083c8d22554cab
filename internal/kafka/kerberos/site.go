package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
)

var usualPlaces = []string{"/etc/krb5.conf", "/etc/krb5/krb5.conf"}

// Site is what krb5.conf says.
type Site struct {
	// library asks only for AES. The older ciphers are broken, and RC4 has another format of tokens.
	library      *config.Config
	defaultCache string
}

// ReadSite reads the files that KRB5_CONFIG lists, or else those in the usual places.
func ReadSite(read FileReader) (*Site, error) {
	files := usualPlaces
	if listed := os.Getenv("KRB5_CONFIG"); listed != "" {
		files = filepath.SplitList(listed)
	}
	var p profile
	found := false
	for _, file := range files {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		found = true
		if err := p.readFile(read, file, 0); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, fmt.Errorf("there is no %s", strings.Join(files, " or "))
	}
	return p.site()
}

func (p profile) site() (*Site, error) {
	library := config.New()
	defaults := &library.LibDefaults
	defaults.DefaultRealm = p.libraryDefault("default_realm")
	defaults.DNSLookupKDC = !isOff(p.libraryDefault("dns_lookup_kdc"))
	defaults.DNSCanonicalizeHostname = !isOff(p.libraryDefault("dns_canonicalize_hostname"))
	if limit, err := strconv.Atoi(p.libraryDefault("udp_preference_limit")); err == nil {
		defaults.UDPPreferenceLimit = max(limit, 1) // The library takes only 1 for "always TCP".
	}
	permitted := p.libraryDefault("permitted_enctypes")
	defaults.DefaultTktEnctypeIDs = aesAmong(cmp.Or(p.libraryDefault("default_tkt_enctypes"), permitted, "DEFAULT"))
	defaults.DefaultTGSEnctypeIDs = aesAmong(cmp.Or(p.libraryDefault("default_tgs_enctypes"), permitted, "DEFAULT"))
	if len(defaults.DefaultTktEnctypeIDs) == 0 || len(defaults.DefaultTGSEnctypeIDs) == 0 {
		return nil, errors.New("its enctypes allow no AES, and the older ciphers are not supported")
	}
	for _, r := range p {
		switch {
		case len(r.path) == 3 && r.path[0] == "realms" && r.path[2] == "kdc":
			addKDC(library, r.path[1], r.value)
		case len(r.path) == 2 && r.path[0] == "domain_realm":
			domain := strings.ToLower(r.path[1])
			library.DomainRealm[domain] = cmp.Or(library.DomainRealm[domain], r.value)
		}
	}
	return &Site{library: library, defaultCache: p.libraryDefault("default_ccache_name")}, nil
}

func isOff(value string) bool {
	return slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, strings.ToLower(value))
}

func addKDC(library *config.Config, realm, address string) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
	}
	i := slices.IndexFunc(library.Realms, func(r config.Realm) bool { return r.Realm == realm })
	if i < 0 {
		i = len(library.Realms)
		library.Realms = append(library.Realms, config.Realm{Realm: realm})
	}
	library.Realms[i].KDC = append(library.Realms[i].KDC, address)
}

var aesCiphers = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// aesAmong reads a list of ciphers such as "DEFAULT -aes128-cts".
func aesAmong(list string) (ciphers []int32) {
	for name := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name, removes := strings.CutPrefix(strings.TrimPrefix(name, "+"), "-")
		for _, cipher := range aesCiphers {
			if name != "default" && name != "aes" && etypeID.ETypesByName[name] != cipher {
				continue
			}
			if removes {
				ciphers = slices.DeleteFunc(ciphers, func(c int32) bool { return c == cipher })
			} else if !slices.Contains(ciphers, cipher) {
				ciphers = append(ciphers, cipher)
			}
		}
	}
	return ciphers
}

// Principal returns a name with its realm, which is the default one if the name has none.
func (s *Site) Principal(written string) (Principal, error) {
	p := Principal{Name: written, Realm: s.library.LibDefaults.DefaultRealm}
	if at := strings.LastIndex(written, "@"); at >= 0 {
		p = Principal{Name: written[:at], Realm: written[at+1:]}
	}
	if p.Realm == "" {
		return p, errors.New("its principal has no @REALM, and krb5.conf has no default_realm")
	}
	return p, s.checkRealm(p.Realm)
}

func (s *Site) checkRealm(realm string) error {
	listed := slices.ContainsFunc(s.library.Realms, func(r config.Realm) bool { return r.Realm == realm })
	if !listed && !s.library.LibDefaults.DNSLookupKDC {
		return fmt.Errorf("krb5.conf names no kdc for the realm %s", realm)
	}
	return nil
}

// realmOf returns the realm that [domain_realm] gives a host or the nearest domain above it, or else "".
func (s *Site) realmOf(host string) string {
	for name := host; name != ""; {
		if realm, listed := s.library.DomainRealm[name]; listed {
			return realm
		}
		if name[0] == '.' {
			name = name[1:]
		} else if dot := strings.Index(name, "."); dot >= 0 {
			name = name[dot:]
		} else {
			break
		}
	}
	return ""
}

// CacheFile returns the path of a ticket cache: the one that is named, or else the one that kinit fills.
func (s *Site) CacheFile(named string) (string, error) {
	name := cmp.Or(named, os.Getenv("KRB5CCNAME"), s.defaultCache, "/tmp/krb5cc_%{uid}")
	name = strings.NewReplacer(
		"%{uid}", strconv.Itoa(os.Getuid()), "%{euid}", strconv.Itoa(os.Geteuid()), "%{TEMP}", os.TempDir(),
	).Replace(name)
	kind, path, hasKind := strings.Cut(name, ":")
	switch {
	case !hasKind || strings.Contains(kind, "/"):
		return name, nil
	case strings.EqualFold(kind, "FILE"):
		return path, nil
	}
	return "", fmt.Errorf("its ticket cache is of the type %s, and only a FILE can be read", kind)
}
