package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

type loginView struct {
	frame
	Next string
	// Refusal says why the last attempt failed.
	Refusal string
}

func (c *Console) loginPage(w http.ResponseWriter, r *request) error {
	next := localPath(r.URL.Query().Get("next"))
	if r.visitor.role != stranger {
		return redirect(w, r, next)
	}
	return render(w, r, http.StatusOK, "login", loginView{frame: c.frame(r, "Sign in"), Next: next})
}

func (c *Console) login(w http.ResponseWriter, r *request) error {
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	next := localPath(form.Get("next"))
	secret := form.Get("token")
	token, found := c.keyring.bySecret(secret)
	view := loginView{frame: c.frame(r, "Sign in"), Next: next}
	if err := c.guesses.admit(guess{from: r.RemoteAddr, secret: secret, wrong: !found}, time.Now()); err != nil {
		setRetryAfter(w, err)
		view.Refusal = err.Error()
		return render(w, r, http.StatusTooManyRequests, "login", view)
	}
	if !found {
		c.log.Warn("a sign-in to the console was refused", "from", r.RemoteAddr)
		view.Refusal = "That is not one of this console's tokens."
		return render(w, r, http.StatusUnauthorized, "login", view)
	}
	s := newSession(token, time.Now())
	c.sessions.begin(r.Context(), s)
	setSessionCookie(w, r.Request, s.cookie(), int(sessionLifetime.Seconds()))
	return redirect(w, r, next)
}

func (c *Console) logout(w http.ResponseWriter, r *request) error {
	if s, signed := c.keyring.sessionOf(r.Request); signed {
		c.sessions.end(c.lifetime, s)
	}
	setSessionCookie(w, r.Request, "", -1)
	return redirect(w, r, "/login")
}

// localPath returns a place inside the console, so that a link to the sign-in page cannot lead elsewhere.
func localPath(next string) string {
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/jobs/") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func redirect(w http.ResponseWriter, r *request, to string) error {
	http.Redirect(w, r.Request, to, http.StatusSeeOther)
	return nil
}
