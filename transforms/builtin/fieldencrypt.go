package builtin

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var fieldEncryptSpec = transforms.Spec[fieldEncryptOptions]{
	Name:    "FieldEncrypt",
	Summary: "Encrypts or decrypts text fields with AES.",
	New:     newFieldEncrypt,
	Examples: []transforms.Example{{
		Summary: "Null and blank text stay as they are",
		Options: `fields = [card, note], key = "base64:MDEyMzQ1Njc4OWFiY2RlZg=="`,
		Input:   `{"card":null,"note":" "}`,
		Output:  []string{`{"card":null,"note":" "}`},
	}, {
		Summary:   "Text that the key did not encrypt is rejected",
		Options:   `fields = [card], key = "MDEyMzQ1Njc4OWFiY2RlZg==", mode = DECRYPT`,
		Input:     `{"card":"4111"}`,
		Rejection: "RULE_ERROR: card cannot be decrypted with this key and algorithm",
	}},
}

type fieldEncryptOptions struct {
	Fields    []string `key:"fields" required:"true" help:"the text fields to encrypt or decrypt"`
	Key       string   `key:"key" required:"true" help:"the secret key: 16, 24 or 32 bytes, in base64"`
	Mode      string   `key:"mode" enum:"ENCRYPT,DECRYPT" default:"ENCRYPT" help:"what to do with the fields"`
	Algorithm string   `key:"algorithm" enum:"AES_GCM,AES_CBC" default:"AES_GCM" help:"AES_GCM or AES_CBC. Only AES_GCM detects that someone has changed an encrypted value"`
}

type encrypter struct {
	fields   []fieldName
	decrypts bool
	// convert reports whether it could.
	convert func(text string) (string, bool)
}

func newFieldEncrypt(options fieldEncryptOptions, _ transforms.Env) (transforms.Transform, error) {
	key, notBase64 := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(options.Key), "base64:"))
	block, err := aes.NewCipher(key)
	if notBase64 != nil || err != nil {
		return nil, badOption("key", "must be 16, 24 or 32 bytes in base64, as from openssl rand -base64 32")
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	seal := func(plain []byte) []byte { return gcm.Seal(nil, nil, plain, nil) }
	open := func(sealed []byte) ([]byte, bool) {
		plain, err := gcm.Open(nil, nil, sealed, nil)
		return plain, err == nil
	}
	if options.Algorithm == "AES_CBC" {
		seal = cbc{block}.seal
		open = cbc{block}.open
	}
	e := encrypter{fields: namesOf("fields", options.Fields), convert: func(text string) (string, bool) {
		return base64.StdEncoding.EncodeToString(seal([]byte(text))), true
	}}
	if options.Mode == "DECRYPT" {
		e.decrypts = true
		e.convert = func(text string) (string, bool) {
			sealed, err := base64.StdEncoding.DecodeString(text)
			plain, opened := open(sealed)
			return string(plain), err == nil && opened && utf8.Valid(plain)
		}
	}
	return e, checkOutputs(e.fields)
}

// cbc puts a random IV before the text, and pads that by PKCS #7.
type cbc struct{ cipher.Block }

func (c cbc) seal(plain []byte) []byte {
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	sealed := append(append(make([]byte, aes.BlockSize), plain...), bytes.Repeat([]byte{byte(padding)}, padding)...)
	iv := sealed[:aes.BlockSize]
	body := sealed[aes.BlockSize:]
	_, _ = rand.Read(iv) // it never fails
	cipher.NewCBCEncrypter(c, iv).CryptBlocks(body, body)
	return sealed
}

func (c cbc) open(sealed []byte) ([]byte, bool) {
	if len(sealed) < 2*aes.BlockSize || len(sealed)%aes.BlockSize != 0 {
		return nil, false
	}
	body := sealed[aes.BlockSize:]
	cipher.NewCBCDecrypter(c, sealed[:aes.BlockSize]).CryptBlocks(body, body)
	padding := body[len(body)-1]
	plain, padded := bytes.CutSuffix(body, bytes.Repeat([]byte{padding}, int(padding)))
	return plain, padded && padding > 0 && padding <= aes.BlockSize
}

func (e encrypter) Bind(in *row.Schema) (transforms.Step, error) {
	fields, err := findAll(e.fields, in)
	output := in
	for _, field := range fields {
		if !mayBe(field, row.String) {
			return transforms.Step{}, badOption("fields", "%s is not a string", field.Name)
		}
		if field.Type.Reader != nil { // the new text is not the producer's
			field.Type.Reader = nil
			output, _ = output.With(field.Field)
		}
	}
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		values := addCopy(in, out)
		for _, field := range fields {
			// Under schema = auto a number is encrypted as its text, and never passes in the clear.
			text := in.At(field.position).Text()
			if strings.TrimSpace(text) == "" {
				continue
			}
			converted, could := e.convert(text)
			if !could {
				return row.Reject(row.RuleError, field.Name, field.Name+" cannot be decrypted with this key and algorithm")
			}
			values[field.position] = row.StringValue(converted)
		}
		return nil
	}}, err
}
