package console

import (
	"encoding/json"
	"net/http"

	"github.com/spillway/spillway/internal/console/i18n"
)

// languageCookie is set by the switch in the page's header, and wins over the browser's own wish.
const languageCookie = "spillway_language"

func languageOf(r *http.Request) i18n.Language {
	var chosen string
	if cookie, err := r.Cookie(languageCookie); err == nil {
		chosen = cookie.Value
	}
	return i18n.Choose(chosen, r.Header.Get("Accept-Language"))
}

// serveTranslations gives the scripts a module with the visitor's catalog.
func serveTranslations(w http.ResponseWriter, r *request) error {
	texts, err := json.Marshal(r.language.Texts())
	if err != nil {
		return err
	}
	send(w, http.StatusOK, contentTypes[".js"], append([]byte("export default "), texts...))
	return nil
}
