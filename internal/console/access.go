package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/config"
)

// role is what a visitor may do. Each includes those before it.
type role int

const (
	stranger role = iota
	reader
	operator
)

// visitor is who a request comes from.
type visitor struct {
	Name string
	role role
	// HasToken is false on a console that asks for none.
	HasToken bool
}

func (v visitor) IsOperator() bool { return v.role == operator }

func (v visitor) require(needed role) error {
	switch {
	case v.role >= needed:
		return nil
	case v.role == stranger:
		return failf(http.StatusUnauthorized,
			"This needs a token from env.http in the job file, sent as Authorization: Bearer TOKEN.")
	default:
		return failf(http.StatusForbidden, "The token %s is read-only, and this needs an operator's.", v.Name)
	}
}

func holderOf(token config.Token) visitor {
	if token.Operator {
		return visitor{Name: token.Name, role: operator, HasToken: true}
	}
	return visitor{Name: token.Name, role: reader, HasToken: true}
}

// identify returns a stranger for a request with neither a token nor an open session.
func (c *Console) identify(r *http.Request) (visitor, error) {
	if len(c.keyring) == 0 {
		return visitor{Name: "console", role: operator}, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		token, found := c.keyring.bySecret(secret)
		err := c.guesses.admit(guess{from: r.RemoteAddr, secret: secret, wrong: !found, inHeader: true}, time.Now())
		if err != nil || !found {
			return visitor{}, err
		}
		return holderOf(token), nil
	}
	s, signed := c.keyring.sessionOf(r)
	if !signed {
		return visitor{}, nil
	}
	open, err := c.sessions.isOpen(r.Context(), s)
	if err != nil {
		// The error may name servers, and the visitor may be a stranger. Signing in again works.
		c.log.Warn("the console asks a visitor to sign in again", "error", err)
	}
	if !open {
		return visitor{}, nil
	}
	return holderOf(s.token), nil
}

// keyring is the tokens that open the console.
type keyring []config.Token

// bySecret compares digests, so that its time tells nothing of a token or its length.
func (k keyring) bySecret(secret string) (config.Token, bool) {
	given := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	for _, token := range k {
		if known := sha256.Sum256([]byte(token.Secret.Reveal())); hmac.Equal(given[:], known[:]) {
			return token, true
		}
	}
	return config.Token{}, false
}
