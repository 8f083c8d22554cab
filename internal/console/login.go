package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

type loginView struct {
	frame
	Next    string
	Refused bool
}

func (c *Console) loginPage(w http.ResponseWriter, r *request) error {
	next := localPath(r.URL.Query().Get("next"))
	if r.visitor.role != stranger {
		return redirect(w, r, next)
	}
	return render(w, http.StatusOK, "login", loginView{frame: c.frame(r, "Sign in"), Next: next})
}

func (c *Console) login(w http.ResponseWriter, r *request) error {
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	next := localPath(form.Get("next"))
	token, found := c.keyring.bySecret(form.Get("token"))
	if !found {
		c.log.Warn("a sign-in to the console was refused", "from", r.RemoteAddr)
		return render(w, http.StatusUnauthorized, "login", loginView{frame: c.frame(r, "Sign in"), Next: next, Refused: true})
	}
	setSessionCookie(w, r.Request, session(token, time.Now().Add(sessionLifetime)), int(sessionLifetime.Seconds()))
	return redirect(w, r, next)
}

func logout(w http.ResponseWriter, r *request) error {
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
