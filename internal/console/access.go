package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/job"
)

const sessionLifetime = 12 * time.Hour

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
		return failf(http.StatusUnauthorized, "This needs a token from env.http in the job file, sent as Authorization: Bearer TOKEN.")
	default:
		return failf(http.StatusForbidden, "The token %s is read-only, and this needs an operator's.", v.Name)
	}
}

// keyring is the tokens that open the console.
type keyring []job.Token

func (k keyring) identify(r *http.Request, now time.Time) visitor {
	if len(k) == 0 {
		return visitor{Name: "console", role: operator}
	}
	var token job.Token
	var found bool
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token, found = k.bySecret(secret)
	} else if cookie, err := r.Cookie(cookieName(r)); err == nil {
		token, found = k.bySession(cookie.Value, now)
	}
	switch {
	case !found:
		return visitor{}
	case token.Operator:
		return visitor{Name: token.Name, role: operator, HasToken: true}
	default:
		return visitor{Name: token.Name, role: reader, HasToken: true}
	}
}

// bySecret compares digests, so that its time tells nothing of a token or its length.
func (k keyring) bySecret(secret string) (job.Token, bool) {
	given := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	for _, token := range k {
		if known := sha256.Sum256([]byte(token.Secret.Reveal())); hmac.Equal(given[:], known[:]) {
			return token, true
		}
	}
	return job.Token{}, false
}

func (k keyring) bySession(value string, now time.Time) (job.Token, bool) {
	seconds, _, _ := strings.Cut(value, ".")
	expiry, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil || now.Unix() >= expiry {
		return job.Token{}, false
	}
	for _, token := range k {
		if hmac.Equal([]byte(value), []byte(session(token, time.Unix(expiry, 0)))) {
			return token, true
		}
	}
	return job.Token{}, false
}

// session is an expiry signed with a token. So the cookie does not hold the token, every member accepts it,
// and it ends when the token is changed.
func session(token job.Token, expiry time.Time) string {
	seconds := strconv.FormatInt(expiry.Unix(), 10)
	signature := hmac.New(sha256.New, []byte(token.Secret.Reveal()))
	signature.Write([]byte("spillway session " + seconds))
	return seconds + "." + hex.EncodeToString(signature.Sum(nil))
}

// cookieName has the port in it, since browsers share cookies among the ports of a host.
func cookieName(r *http.Request) string { return "spillway" + (&url.URL{Host: r.Host}).Port() }

func setSessionCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, MaxAge: seconds, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}
