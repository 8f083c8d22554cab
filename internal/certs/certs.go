// Package certs reads certificates and keys in PEM, DER, PKCS #12 and JKS, going by content, since a
// store's name and declared type are often wrong. Its errors go after the name of a file, and quote nothing.
package certs

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// Store is what a file or a text holds.
type Store struct {
	// Certificates start with the key's own, if there is a key.
	Certificates []*x509.Certificate
	// Key is nil if there is none.
	Key crypto.Signer
}

var (
	errNoCertificate = errors.New("holds no certificate")
	errPassword      = errors.New("has another password, or is damaged")
	errKeyPassword   = errors.New("holds a key whose password is missing or wrong")
	errSeveralKeys   = errors.New("holds several private keys, and must have one")
)

// Authorities returns the certificates of a trust store.
func Authorities(content []byte, password string) (*x509.CertPool, error) {
	var store Store
	var err error
	if isJKS(content) {
		store.Certificates, err = jksAuthorities(content, password)
	} else {
		store, err = Read(content, password, password)
	}
	if err != nil {
		return nil, err
	}
	if len(store.Certificates) == 0 {
		return nil, errNoCertificate
	}
	pool := x509.NewCertPool()
	for _, certificate := range store.Certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// Read returns a key, its certificates, or both. Where only one of the passwords is given, it serves as both.
func Read(content []byte, password, keyPassword string) (Store, error) {
	if keyPassword == "" {
		keyPassword = password
	} else if password == "" {
		password = keyPassword
	}
	switch {
	case isJKS(content):
		return readJKS(content, password, keyPassword)
	case isPKCS12(content):
		return readPKCS12(content, password)
	case IsPEM(string(content)):
		return readPEM(content, keyPassword)
	}
	if certificates, err := x509.ParseCertificates(content); err == nil {
		return Store{Certificates: certificates}, nil
	}
	if key, err := parseKey(content, keyPassword); !errors.Is(err, errNotAKey) {
		return Store{Key: key}, err
	}
	return Store{}, errors.New("is not PEM, DER, PKCS #12 or JKS")
}

// Identity joins stores into a client's certificate.
func Identity(stores ...Store) (tls.Certificate, error) {
	var identity tls.Certificate
	var key crypto.Signer
	for _, store := range stores {
		if store.Key != nil {
			key = store.Key
		}
		for _, certificate := range store.Certificates {
			identity.Certificate = append(identity.Certificate, certificate.Raw)
			if identity.Leaf == nil {
				identity.Leaf = certificate
			}
		}
	}
	switch {
	case key == nil:
		return identity, errors.New("comes with no private key")
	case identity.Leaf == nil:
		return identity, errors.New("comes with no certificate")
	}
	if public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool }); !ok ||
		!public.Equal(identity.Leaf.PublicKey) {
		return identity, errors.New("has a private key that does not belong to the first certificate")
	}
	identity.PrivateKey = key
	return identity, nil
}
