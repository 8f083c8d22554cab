package console

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/spillway/spillway/internal/config"
)

type apiDescription struct {
	Paths      map[string]struct{ Get, Post *operation }
	Components struct {
		Schemas map[string]struct{ Properties map[string]struct{} }
	}
}

type operation struct {
	Role string `yaml:"x-role"`
}

func readDescription(t *testing.T) (description apiDescription) {
	t.Helper()
	text, err := files.ReadFile("openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &description)
	}
	if err != nil {
		t.Fatal(err)
	}
	return description
}

func TestTheDescriptionHasEveryRouteAndItsRole(t *testing.T) {
	described := map[string]role{}
	served := map[string]role{}
	for path, item := range readDescription(t).Paths {
		for method, operation := range map[string]*operation{"GET": item.Get, "POST": item.Post} {
			if operation != nil {
				described[method+" "+path] = map[string]role{"": reader, "operator": operator}[operation.Role]
			}
		}
	}
	for _, route := range new(Console).apiRoutes() {
		served[route.method+" "+route.path] = route.needs
	}
	if !maps.Equal(described, served) {
		t.Errorf("described %v\n   served %v", described, served)
	}
}

func TestTheDescriptionHasEveryFieldOfARequest(t *testing.T) {
	schemas := readDescription(t).Components.Schemas
	schemas["Criteria"].Properties["ids"] = struct{}{} // which Filter adds
	for name, body := range map[string]reflect.Type{
		"Criteria": reflect.TypeFor[filterBody](), "ReplayRequest": reflect.TypeFor[replayBody](),
		"IgnoreRequest": reflect.TypeFor[ignoreBody](),
		"PurgeRequest":  reflect.TypeFor[selectionBody](), "ExportRequest": reflect.TypeFor[exportBody](),
		"ResumeRequest": reflect.TypeFor[resumeBody](),
		"VerifyRequest": reflect.TypeFor[verifyBody](), "TraceRequest": reflect.TypeFor[traceBody](),
	} {
		var taken []string
		for field := range body.Fields() {
			taken = append(taken, strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
		}
		slices.Sort(taken)
		if described := slices.Sorted(maps.Keys(schemas[name].Properties)); !slices.Equal(described, taken) {
			t.Errorf("%s: described %v, taken %v", name, described, taken)
		}
	}
}

func TestASessionEndsWithItsTimeOrItsToken(t *testing.T) {
	token := config.Token{Name: "on-call", Secret: "one"}
	expiry := time.Unix(2_000_000_000, 0)
	cookie := session{id: "A", token: token, expiry: expiry}.cookie()
	before := expiry.Add(-time.Second)
	if got, _ := (keyring{{Secret: "two"}, token}).byCookie(cookie, before); got.token != token {
		t.Errorf("a live session is %q's", got.token.Name)
	}
	if _, found := (keyring{token}).byCookie(cookie, expiry); found {
		t.Error("a session outlives its time")
	}
	if _, found := (keyring{{Name: "on-call", Secret: "two"}}).byCookie(cookie, before); found {
		t.Error("a session outlives its token")
	}
}

func TestAShareIsNeverRoundedToNoneOrAll(t *testing.T) {
	for share, want := range map[float64]string{0: "0%", 1e-7: "<0.01%", 0.00123: "0.12%", 0.0996: "10%", 0.5: "50%",
		0.9999: ">99%", 1: "100%"} {
		if got := percent(share); got != want {
			t.Errorf("%v: got %s, want %s", share, got, want)
		}
	}
}
