package bearer

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/spillway/spillway/internal/retry"
)

func TestATokenIsRenewedBeforeItEnds(t *testing.T) {
	var status, issued atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); status.Load() != http.StatusOK || secret != "hunter2+/" {
			http.Error(w, `{"error":"hunter2"}`, int(status.Load()))
			return
		}
		fmt.Fprintf(w, `{"access_token":"t%d","expires_in":"100"}`, issued.Add(1))
	}))
	defer server.Close()
	endpoint, err := url.Parse(server.URL + "?key=hunter2")
	if err != nil {
		t.Fatal(err)
	}
	var now time.Time
	tokens := Client{Endpoint: endpoint, ID: "id", Secret: "hunter2+/"}.source(func() time.Time { return now })
	for _, step := range []struct {
		second, status int64
		token          string
		permanent      bool
	}{
		{0, 200, "t1", false}, {79, 200, "t1", false}, {80, 200, "t2", false}, {179, 503, "t2", false},
		{180, 503, "", false}, {180, 429, "", false}, {180, 401, "", true}, {181, 200, "t3", false},
	} {
		now = time.Unix(step.second, 0)
		status.Store(step.status)
		token, err := tokens(t.Context())
		if token != step.token || (err == nil) != (token != "") || retry.IsPermanent(err) != step.permanent ||
			strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%+v: got %q, %v", step, token, err)
		}
	}
}

func TestTheSecretIsEscapedOnlyWhenAsked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		fmt.Fprintf(w, `{"access_token":"%s %s","expires_in":3599.5}`, secret, r.FormValue("scope"))
	}))
	defer server.Close()
	endpoint, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	for escape, want := range map[bool]string{false: "a+/ read write", true: "a%2B%2F read write"} {
		client := Client{Endpoint: endpoint, ID: "id", Secret: "a+/", Scope: "read write", Escape: escape}
		if got, err := client.Source()(t.Context()); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAJWTTellsItsOwnEnd(t *testing.T) {
	jwt := "h." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1030}`)) + ".s"
	for token, want := range map[string]time.Duration{jwt: 30 * time.Second, "opaque": unknownLifetime} {
		if got := lifetimeOf(&oauth2.Token{AccessToken: token}, time.Unix(1000, 0)); got != want {
			t.Errorf("%s: got %s, want %s", token, got, want)
		}
	}
}

func TestATokenFileIsReadAtEachLogin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	tokens := File(path)
	for _, want := range []string{"first", "", "second"} {
		if err := os.WriteFile(path, []byte(want+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := tokens(t.Context()); got != want || (err == nil) != (want != "") || retry.IsPermanent(err) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
