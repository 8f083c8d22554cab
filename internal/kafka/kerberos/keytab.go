package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
)

// Principal is a user or a service.
type Principal struct{ Name, Realm string }

func (p Principal) String() string { return p.Name + "@" + p.Realm }

// Keys is a principal's part of a keytab.
type Keys struct {
	table *keytab.Keytab
	// ciphers are those that krb5.conf allows. Those of the newest keys are first, as the KDC takes the first that it has.
	ciphers []int32
}

// Keys finds a principal's keys in the content of a keytab. Its errors go after the name of the file.
func (s *Site) Keys(content []byte, of Principal) (*Keys, error) {
	whole := keytab.New()
	if !parses(whole.Unmarshal, content) {
		return nil, errors.New("is not a keytab, or is cut short")
	}
	own := keytab.New()
	var others []string
	var newest uint32
	for _, entry := range whole.Entries {
		owner := Principal{Name: strings.Join(entry.Principal.Components, "/"), Realm: entry.Principal.Realm}
		if owner != of {
			others = append(others, owner.String())
			continue
		}
		// The library takes the key with the latest time, and none whose time is zero. The version is what counts.
		entry.Timestamp = time.Unix(int64(entry.KVNO), 0)
		newest = max(newest, entry.KVNO)
		own.Entries = append(own.Entries, entry)
	}
	if len(own.Entries) == 0 {
		slices.Sort(others)
		return nil, fmt.Errorf("has no key of %s; it has %s", of, cmp.Or(strings.Join(slices.Compact(others), ", "), "none"))
	}
	keys := &Keys{table: own}
	for _, cipher := range s.library.LibDefaults.DefaultTktEnctypeIDs {
		for _, entry := range own.Entries {
			if entry.KVNO == newest && entry.Key.KeyType == cipher {
				keys.ciphers = append(keys.ciphers, cipher)
			}
		}
	}
	if len(keys.ciphers) == 0 {
		return nil, fmt.Errorf("has no AES key of %s that krb5.conf allows, and the older ciphers are not supported", of)
	}
	// The session's key may be of another cipher.
	for _, cipher := range s.library.LibDefaults.DefaultTktEnctypeIDs {
		if !slices.Contains(keys.ciphers, cipher) {
			keys.ciphers = append(keys.ciphers, cipher)
		}
	}
	return keys, nil
}

// parses runs one of the library's readers. Their errors quote the content, and they panic if it is cut short.
func parses(unmarshal func([]byte) error, content []byte) (ok bool) {
	defer func() { ok = recover() == nil && ok }()
	return unmarshal(slices.Clip(content)) == nil
}
