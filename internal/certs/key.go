package certs

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

var (
	pbes2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	// sha1TripleDES is what Kafka's users encrypt PEM keys with, since Java long read nothing newer.
	sha1TripleDES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

	errNotAKey = errors.New("holds a private key that cannot be read")
)

const maxIterations = 10_000_000

type encryptedKey struct {
	Algorithm pkix.AlgorithmIdentifier
	Data      []byte
}

// parseKey reads PKCS #1, SEC 1, or PKCS #8, which may be encrypted.
func parseKey(der []byte, password string) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	if key, _ := x509.ParsePKCS8PrivateKey(der); key != nil {
		return signerOr(key, errNotAKey)
	}
	var encrypted encryptedKey
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return nil, errNotAKey
	}
	switch algorithm := encrypted.Algorithm.Algorithm; {
	case algorithm.Equal(pbes2):
		return decryptPBES2(der, password)
	case algorithm.Equal(sha1TripleDES):
		return decryptTripleDES(encrypted, password)
	}
	return nil, errors.New(
		"holds a key in an encryption that is not supported; convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`",
	)
}

func signerOr(key crypto.PrivateKey, otherwise error) (crypto.Signer, error) {
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, otherwise
}

func decryptPBES2(der []byte, password string) (_ crypto.Signer, err error) {
	defer func() {
		if recover() != nil { // the library does not check the lengths of what it decrypts
			err = errNotAKey
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	if err != nil {
		return nil, errKeyPassword
	}
	return signerOr(key, errNotAKey)
}

func decryptTripleDES(encrypted encryptedKey, password string) (crypto.Signer, error) {
	var given struct {
		Salt       []byte
		Iterations int
	}
	_, err := asn1.Unmarshal(encrypted.Algorithm.Parameters.FullBytes, &given)
	if err != nil || len(given.Salt) == 0 || given.Iterations > maxIterations || len(encrypted.Data)%des.BlockSize != 0 {
		return nil, errNotAKey
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(derive(forKey, password, given.Salt, given.Iterations)[:24])
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(encrypted.Data))
	cipher.NewCBCDecrypter(block, derive(forIV, password, given.Salt, given.Iterations)[:des.BlockSize]).
		CryptBlocks(plain, encrypted.Data)
	key, err := x509.ParsePKCS8PrivateKey(plain) // which stops before the padding
	if err != nil {
		return nil, errKeyPassword
	}
	return signerOr(key, errNotAKey)
}

// derive returns two rounds of the function in appendix B.2 of RFC 7292, which no library exports.
func derive(purpose byte, password string, salt []byte, iterations int) (derived []byte) {
	const width = sha1.BlockSize
	fill := func(pattern []byte) []byte {
		size := (len(pattern) + width - 1) / width * width
		return bytes.Repeat(pattern, size/len(pattern)+1)[:size]
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill(salt), fill(wide))
	for range 2 {
		sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		derived = append(derived, sum[:]...)
		addend := fill(sum[:])
		for number := range slices.Chunk(input, width) {
			carry := 1
			for i := width - 1; i >= 0; i-- {
				carry += int(number[i]) + int(addend[i])
				number[i] = byte(carry)
				carry >>= 8
			}
		}
	}
	return derived
}
