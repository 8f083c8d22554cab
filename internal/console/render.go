package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/console/i18n"
)

//go:embed templates assets openapi.yaml
var files embed.FS

// templates are parsed on first use, so that other commands do not pay for them.
var templates = sync.OnceValues(func() (map[i18n.Language]*template.Template, error) {
	parsed := map[i18n.Language]*template.Template{}
	for _, language := range i18n.All {
		var err error
		if parsed[language], err = template.New("").Funcs(words(language)).ParseFS(files, "templates/*.html"); err != nil {
			return nil, err
		}
	}
	return parsed, nil
})

// frame is what surrounds every page.
type frame struct {
	Title   string
	Visitor visitor
	// Jobs is empty for a stranger, and Job is nil outside a job's pages.
	Jobs []*servedJob
	Job  *servedJob
	Tab  string
}

func (c *Console) frame(r *request, title string) frame {
	f := frame{Title: title, Visitor: r.visitor, Job: r.job}
	if r.visitor.role != stranger {
		f.Jobs = c.jobs()
	}
	return f
}

func (f frame) inTab(name string) frame {
	f.Tab = name
	return f
}

func render[View any](w http.ResponseWriter, r *request, status int, name string, view View) error {
	parsed, err := templates()
	if err != nil {
		return err
	}
	var page bytes.Buffer
	if err := parsed[r.language].ExecuteTemplate(&page, name, view); err != nil {
		return failf(http.StatusInternalServerError, "The page cannot be drawn: %v.", err)
	}
	send(w, status, "text/html; charset=utf-8", page.Bytes())
	return nil
}

// contentTypes are fixed here, since a machine's own table can be wrong about scripts.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".yaml": "application/yaml",
}

func serveAsset(w http.ResponseWriter, r *request) error {
	return serveFile(w, r, "assets/"+r.PathValue("file"))
}

func serveOpenAPI(w http.ResponseWriter, r *request) error { return serveFile(w, r, "openapi.yaml") }

func serveFile(w http.ResponseWriter, r *request, name string) error {
	content, err := files.ReadFile(name)
	if err != nil {
		return failf(http.StatusNotFound, "There is no such file.")
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}
