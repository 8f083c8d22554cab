package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/config"
)

const sessionLifetime = 12 * time.Hour

// session is one sign-in of one browser.
type session struct {
	id     string
	token  config.Token
	expiry time.Time
}

func newSession(token config.Token, now time.Time) session {
	return session{id: rand.Text(), token: token, expiry: now.Add(sessionLifetime)}
}

// cookie is the session signed with its token. So it does not hold the token, and it ends when the token is changed.
func (s session) cookie() string {
	text := strconv.FormatInt(s.expiry.Unix(), 10) + "." + s.id
	signature := hmac.New(sha256.New, []byte(s.token.Secret.Reveal()))
	signature.Write([]byte("spillway session " + text))
	return text + "." + hex.EncodeToString(signature.Sum(nil))
}

// byCookie checks a cookie's signature and time. Only the sessionStore knows whether its holder has signed out.
func (k keyring) byCookie(value string, now time.Time) (session, bool) {
	seconds, rest, _ := strings.Cut(value, ".")
	id, _, _ := strings.Cut(rest, ".")
	expiry, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil || now.Unix() >= expiry {
		return session{}, false
	}
	for _, token := range k {
		s := session{id: id, token: token, expiry: time.Unix(expiry, 0)}
		if hmac.Equal([]byte(value), []byte(s.cookie())) {
			return s, true
		}
	}
	return session{}, false
}

func (k keyring) sessionOf(r *http.Request) (session, bool) {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return session{}, false
	}
	return k.byCookie(cookie.Value, time.Now())
}

// cookieName has the port in it, since browsers share cookies among the ports of a host.
func cookieName(r *http.Request) string { return "spillway" + (&url.URL{Host: r.Host}).Port() }

func setSessionCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, MaxAge: seconds, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}
