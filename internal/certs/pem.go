package certs

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
)

var (
	// Java takes PEM that is indented or on one line, as a properties file leaves it; encoding/pem does not.
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END`)
	pemSpace = regexp.MustCompile(`\s|\\[nr]?`)
)

// IsPEM tells a PEM text from the path of a file.
func IsPEM(text string) bool { return strings.Contains(text, "-----BEGIN") }

// RSAPublicKey returns the first in a PEM text.
func RSAPublicKey(content []byte) (*rsa.PublicKey, error) {
	for _, block := range pemBlock.FindAllStringSubmatch(string(content), -1) {
		der, err := base64.StdEncoding.DecodeString(pemSpace.ReplaceAllString(block[2], ""))
		if err != nil {
			continue
		}
		parsed, _ := x509.ParsePKIXPublicKey(der) // nil for any other kind of block
		if key, ok := parsed.(*rsa.PublicKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("holds no RSA public key in PEM")
}

func readPEM(content []byte, keyPassword string) (store Store, _ error) {
	for _, block := range pemBlock.FindAllStringSubmatch(string(content), -1) {
		kind := block[1]
		body := block[2]
		if strings.Contains(body, "Proc-Type:") {
			return Store{}, errors.New("holds a key in OpenSSL's old encryption; convert it with `openssl pkcs8 -topk8`")
		}
		der, err := base64.StdEncoding.DecodeString(pemSpace.ReplaceAllString(body, ""))
		switch {
		case err != nil:
			return Store{}, errors.New("holds a PEM block that is not base64")
		case kind == "CERTIFICATE":
			certificate, err := parseCertificate(der)
			if err != nil {
				return Store{}, err
			}
			store.Certificates = append(store.Certificates, certificate)
		case !strings.HasSuffix(kind, "PRIVATE KEY"):
		case store.Key != nil:
			return Store{}, errSeveralKeys
		default:
			store.Key, err = parseKey(der, keyPassword)
			if err != nil {
				return Store{}, err
			}
		}
	}
	return store, nil
}
