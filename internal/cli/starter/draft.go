package starter

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row/jsonscan"
)

//go:embed *.tmpl
var templateFiles embed.FS

var templates = template.Must(template.New("job").Funcs(template.FuncMap{
	"quote":      quote,
	"key":        key,
	"list":       list,
	"comment":    inspect.Printable,
	"join":       strings.Join,
	"word":       usage.ShellWord,
	"properties": properties,
}).ParseFS(templateFiles, "*.tmpl"))

// draft is the job as far as it is known. The template reads its exported fields.
type draft struct {
	Options
	// encoding is that of the topic, or of the pattern's topics that are not among Others.
	encoding
	// Fields are the columns of a table that the job is to create. Unmatched are the sampled fields that have no column.
	Fields    []declaredField
	Unmatched []string
	// LikelyKey is what the user might want to upsert by.
	LikelyKey []string
	// OwnSchema is where the spillway_* tables go, unless it is empty.
	OwnSchema string
	HasLogin  bool
	// Tombstones suggests delete_on_tombstone, and DeletesOnTombstone sets it.
	Tombstones, DeletesOnTombstone bool
	// isKeyedByRecord is set if plain rows are upserted because their records have keys.
	isKeyedByRecord bool

	// These are only for a pattern.
	Others   []topicGroup
	Excluded []string
	// NamesByTopic is set if some rows name no table.
	NamesByTopic bool

	// schemas is nil without a registry.
	schemas *registry.Client
	notes   []string
}

type declaredField struct{ Name, Type, Remark string }

// newDraft also returns the job as far as the flags tell it, which is enough to reach the servers.
func newDraft(o Options) (*draft, *config.Job, error) {
	if _, err := os.Lstat(o.File); err == nil && !o.Force {
		return nil, nil, usage.Errorf("%s exists; name another file, or pass --force", o.File)
	}
	if _, err := config.ParseCluster(o.ClusterFlags); err != nil {
		return nil, nil, err
	}
	texts := slices.Concat(o.Brokers, o.KafkaConfig, o.RegistryConfig, o.PrimaryKeys,
		[]string{o.Registry, o.Topic, o.Pattern, o.URL, o.User, o.Table, o.Name, o.Redis})
	switch {
	case slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "${") }):
		return nil, nil,
			usage.Errorf("init takes no ${variable} or placeholder; give the value, and edit the file afterwards")
	case o.Pattern == "" && !kafka.IsTopicName(o.Topic):
		return nil, nil, usage.Errorf("--topic must name one topic; --pattern takes a regular expression")
	}
	d := &draft{Options: o, encoding: encoding{Encoding: cmp.Or(o.Format, format.JSON)}}
	if o.Pattern != "" {
		d.Table = byName
	}
	// With no password of the job's own, any that the connection has is the URL's.
	j, err := d.parse()
	if err != nil {
		return nil, nil, err
	}
	if j.Database.Password != "" {
		return nil, nil, usage.Errorf(
			"--url holds a password, which would be written to the file; put it in the environment as %s", PasswordVariable)
	}
	if strings.Contains(strings.ToLower(o.URL), "secretkey=") {
		return nil, nil, usage.Errorf(
			"--url holds a secretKey, which would be written to the file; put it in the environment as AWS_SECRET_ACCESS_KEY")
	}
	d.HasLogin = takesPassword(j.Database)
	d.schemas = j.Cluster().Registry
	j, err = d.parse()
	return d, j, err
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, inspect.Printable(fmt.Sprintf(format, args...)))
}

func (d *draft) suggestIgnoring(field string) {
	if !strings.Contains(field, "${") { // a job file would read it as a variable
		d.Unmatched = append(d.Unmatched, field)
	}
}

func (d *draft) text() string {
	var text strings.Builder
	name := "job.conf.tmpl"
	if d.Pattern != "" {
		name = "mirror.conf.tmpl"
	}
	if err := templates.ExecuteTemplate(&text, name, d); err != nil {
		panic(err) // the template is ours, and its functions cannot fail
	}
	return text.String()
}

// flagsOfKeys names the flag behind each key that can be at fault, by the key's end.
var flagsOfKeys = map[string]string{
	"url":             "--url",
	"redis_url":       "--redis",
	"user":            "--user",
	"table":           "--table",
	"error_table":     "--table",
	"name":            "--name",
	"topic":           "--name",
	"format":          "--format",
	"avro_schema":     "--format",
	"protobuf_schema": "--format",
	"primary_keys":    "--primary-keys",
}

// parse points a mistake at its flag, as there is no file yet to point into.
func (d *draft) parse() (*config.Job, error) {
	j, err := config.Parse(d.File, []byte(d.text()), nil, d.Transforms)
	mistakes, ok := errors.AsType[*config.Error](err)
	if !ok {
		return j, err
	}
	first := *mistakes.Mistakes[0]
	flag := flagsOfKeys[first.Key[strings.LastIndex(first.Key, ".")+1:]]
	if d.Pattern != "" && strings.HasPrefix(first.Key, "source") && strings.HasSuffix(first.Key, ".topic") {
		flag = "--pattern"
	}
	first.Position = hocon.Position{}
	first.Key = cmp.Or(flag, first.Key)
	return nil, usage.Error(first.Error())
}

// ErrorTable is the name of the table for letters, within every server's limit.
func (d *draft) ErrorTable() string {
	return db.CutBytes(plainName(d.Table[strings.LastIndex(d.Table, ".")+1:]), 48) + "_error"
}

// LetterTopic is the name of the topic for letters.
func (d *draft) LetterTopic() string {
	if kafka.IsTopicName(d.Name + ".dlq") {
		return d.Name + ".dlq"
	}
	return cmp.Or(d.Topic, stemOf(d.Pattern)) + ".dlq"
}

func (d *draft) holdsSecret() bool {
	hasLogin := func(address string) bool {
		parsed, err := url.Parse(address)
		return err != nil || parsed.User != nil
	}
	return d.HoldsSecret() || hasLogin(d.Redis) || strings.Contains(strings.ToLower(d.URL), "password=")
}

var (
	notPlain = regexp.MustCompile(`[^\pL\pN_]+`)
	bareKey  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// plainName makes a name that needs no quotes, as a table's or as a file's.
func plainName(name string) string { return strings.Trim(notPlain.ReplaceAllString(name, "_"), "_") }

func quote(text string) string { return string(jsonscan.AppendQuoted(nil, text)) }

func key(name string) string {
	if bareKey.MatchString(name) && name != "include" {
		return name
	}
	return quote(name)
}

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// properties spells name=value arguments as lines of a block.
func properties(arguments []string) (lines []string) {
	for _, argument := range arguments {
		name, value, _ := strings.Cut(argument, "=")
		lines = append(lines, quote(strings.TrimSpace(name))+" = "+quote(value))
	}
	return lines
}
