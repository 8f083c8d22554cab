package fromconnect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/usage"
)

// No error of a parser is passed on, as its text could quote a password.

// connector is one configuration, of any class.
type connector struct {
	file, name string
	settings   *settings
	// isIdle is set if the input says that the connector is paused or stopped.
	isIdle bool
}

func (c *connector) where() string {
	if c.name == "" {
		return c.file
	}
	return c.file + ": " + c.name
}

// isJDBCSink is also true of another maker's, which must be refused and not passed over.
func (c *connector) isJDBCSink() bool {
	return strings.Contains(strings.ToLower(c.settings.values["connector.class"]), "jdbcsink")
}

// input is all that a file or a folder holds.
type input struct {
	isFolder             bool
	connectors           []*connector
	passedOver, problems []string
}

var extensions = []string{".json", ".properties", ".yaml", ".yml"}

func readInput(path string) *input {
	in := &input{}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		in.readFile(path)
		return in
	}
	in.isFolder = true
	entries, err := os.ReadDir(path)
	if err != nil {
		in.problems = append(in.problems, err.Error())
	}
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() || !slices.Contains(extensions, strings.ToLower(filepath.Ext(file))):
			in.passedOver = append(in.passedOver, file+": it is not a file of "+strings.Join(extensions, ", "))
		default:
			in.readFile(file)
		}
	}
	return in
}

var kubernetesKind = regexp.MustCompile(`(?m)^(apiVersion|kind):`)

func (in *input) readFile(file string) {
	text, err := readText(file)
	if err != nil {
		in.problems = append(in.problems, err.Error())
		return
	}
	var found []*connector
	switch start, extension := bytes.TrimSpace(text), strings.ToLower(filepath.Ext(file)); {
	case extension == ".json" || bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")):
		found, err = parseJSON(text)
	case extension == ".yaml" || extension == ".yml" || kubernetesKind.Match(text):
		found, err = parseStrimzi(text)
	default:
		var values map[string]string
		values, err = parseProperties(text)
		found = []*connector{newConnector("", values)}
	}
	if err != nil {
		in.problems = append(in.problems, file+": "+err.Error())
		return
	}
	found = slices.DeleteFunc(found, func(c *connector) bool { return c.settings.values["connector.class"] == "" })
	if len(found) == 0 {
		in.passedOver = append(in.passedOver, file+": it has no connector.class, and no KafkaConnector")
	}
	for _, c := range found {
		c.file = file
	}
	in.connectors = append(in.connectors, found...)
}

func newConnector(name string, values map[string]string) *connector {
	s := newSettings(values)
	return &connector{name: cmp.Or(name, s.values["name"]), settings: s}
}

func readText(file string) ([]byte, error) {
	raw, err := hocon.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, errors.New(file + ": is not valid UTF-16")
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// readWorker returns nil if there is no file.
func readWorker(file string) (*settings, error) {
	if file == "" {
		return nil, nil
	}
	text, err := readText(file)
	if err != nil {
		return nil, usage.Errorf("--worker: %v", err)
	}
	if kubernetesKind.Match(text) || bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, usage.Errorf("--worker: %s is not a properties file; with Strimzi, copy "+
			"/tmp/strimzi-connect.properties from a worker's pod", file)
	}
	values, err := parseProperties(text)
	if err != nil {
		return nil, usage.Errorf("--worker: %s: %v", file, err)
	}
	return newSettings(values), nil
}

func parseProperties(text []byte) (map[string]string, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.Valid(text) {
		loader.Encoding = properties.ISO_8859_1
	}
	parsed, err := loader.LoadBytes(text)
	if err != nil {
		return nil, errors.New("is not in the form of Java's properties: one name=value on each line")
	}
	return parsed.Map(), nil
}

// restConnector is a connector as the REST API takes it or gives it, or its entry in the list with ?expand=info.
type restConnector struct {
	Name   string
	Config map[string]json.RawMessage
	Info   *restConnector
	Status struct{ Connector struct{ State string } }
}

var errJSONForm = errors.New("is not a connector's configuration; use /connectors/NAME or /connectors?expand=info")

func parseJSON(text []byte) ([]*connector, error) {
	var members map[string]json.RawMessage
	var entries []json.RawMessage
	err := json.Unmarshal(text, &members)
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("is not valid JSON, at line %d", line)
	}
	var whole restConnector
	switch {
	case err != nil:
		if json.Unmarshal(text, &entries) != nil {
			return nil, errJSONForm
		}
	case members["apiVersion"] != nil:
		return parseStrimzi(text)
	case members["connector.class"] != nil:
		return []*connector{newConnector("", textsOf(members))}, nil
	case json.Unmarshal(text, &whole) == nil && whole.isConnector():
		return []*connector{whole.connector()}, nil
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var listed restConnector
		if json.Unmarshal(members[name], &listed) == nil && listed.isConnector() {
			entries = append(entries, members[name])
		}
	}
	var all []*connector
	for _, entry := range entries {
		found, err := parseJSON(entry)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (r *restConnector) isConnector() bool {
	return cmp.Or(r.Info, r).Config["connector.class"] != nil
}

func (r *restConnector) connector() *connector {
	info := cmp.Or(r.Info, r)
	c := newConnector(info.Name, textsOf(info.Config))
	c.isIdle = r.Status.Connector.State == "PAUSED" || r.Status.Connector.State == "STOPPED"
	return c
}

// textsOf also takes the numbers and booleans that people write without quotes.
func textsOf(members map[string]json.RawMessage) map[string]string {
	texts := map[string]string{}
	for key, written := range members {
		text := string(written)
		if text != "null" {
			_ = json.Unmarshal(written, &text) // what is no string stays as it is written
			texts[key] = text
		}
	}
	return texts
}

// resource is a Strimzi KafkaConnector, a list of them, or anything else of Kubernetes.
type resource struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     yaml.Node
	Items    []resource
}

func parseStrimzi(text []byte) ([]*connector, error) {
	var resources []resource
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var r resource
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("is not YAML of Kubernetes resources%s", lineIn(err))
		}
		resources = append(append(resources, r), r.Items...)
	}
	var all []*connector
	for _, r := range resources {
		if r.Kind != "KafkaConnector" {
			continue
		}
		var spec struct {
			Class, State string
			Pause        bool
			Config       map[string]*string
		}
		if err := r.Spec.Decode(&spec); err != nil {
			return nil, fmt.Errorf(
				"%s: its spec must have a class, and a config of plain values%s",
				r.Metadata.Name,
				lineIn(err),
			)
		}
		values := map[string]string{"connector.class": spec.Class}
		for key, value := range spec.Config {
			if value != nil {
				values[key] = *value
			}
		}
		c := newConnector(r.Metadata.Name, values)
		c.isIdle = spec.Pause || spec.State == "paused" || spec.State == "stopped"
		all = append(all, c)
	}
	return all, nil
}

var lineNumber = regexp.MustCompile(`line \d+`)

func lineIn(err error) string {
	if line := lineNumber.FindString(err.Error()); line != "" {
		return ", at " + line
	}
	return ""
}
