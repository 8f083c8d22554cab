package certs

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

func isJKS(content []byte) bool { return bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}) }

// isPKCS12 looks for a sequence that starts with version 3.
func isPKCS12(content []byte) bool {
	var start struct{ Version int }
	_, err := asn1.Unmarshal(content, &start)
	return err == nil && start.Version == 3
}

func readPKCS12(content []byte, password string) (Store, error) {
	if trusted, err := pkcs12.DecodeTrustStore(content, password); err == nil {
		return Store{Certificates: trusted}, nil
	}
	key, own, chain, err := pkcs12.DecodeChain(content, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return Store{}, errPassword
	} else if err != nil {
		return Store{}, fmt.Errorf(
			"is neither a Java trust store nor one key with its certificates (%w); `openssl pkcs12 -in FILE` turns it into PEM",
			err)
	}
	signer, _ := key.(crypto.Signer)
	return Store{Certificates: append([]*x509.Certificate{own}, chain...), Key: signer}, nil
}

// openJKS checks the store's digest only if there is a password, as Java does.
func openJKS(content []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases())
	err := store.Load(bytes.NewReader(content), []byte(password))
	if err != nil && (password != "" || !strings.Contains(err.Error(), "invalid digest")) {
		return store, errPassword
	}
	return store, nil
}

// jksAuthorities needs no key's password.
func jksAuthorities(content []byte, password string) ([]*x509.Certificate, error) {
	store, err := openJKS(content, password)
	if err != nil {
		return nil, err
	}
	var trusted []keystore.Certificate
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = append(trusted, chain[0])
		}
	}
	return parseJKSCertificates(trusted)
}

func readJKS(content []byte, password, keyPassword string) (Store, error) {
	store, err := openJKS(content, password)
	if err != nil {
		return Store{}, err
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if len(aliases) == 0 {
		return Store{}, nil
	} else if len(aliases) > 1 {
		return Store{}, errSeveralKeys
	}
	entry, err := store.GetPrivateKeyEntry(aliases[0], []byte(keyPassword))
	if err != nil {
		return Store{}, errKeyPassword
	}
	key, err := parseKey(entry.PrivateKey, "")
	if err != nil {
		return Store{}, err
	}
	chain, err := parseJKSCertificates(entry.CertificateChain)
	return Store{Certificates: chain, Key: key}, err
}

func parseJKSCertificates(stored []keystore.Certificate) (parsed []*x509.Certificate, err error) {
	parsed = make([]*x509.Certificate, len(stored))
	for i, certificate := range stored {
		parsed[i], err = parseCertificate(certificate.Content)
		if err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func parseCertificate(der []byte) (*x509.Certificate, error) {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("holds a certificate that cannot be read: %w", err)
	}
	return certificate, nil
}
