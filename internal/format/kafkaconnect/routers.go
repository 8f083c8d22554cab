package kafkaconnect

import (
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
)

type regexRouter struct {
	Regex       string `key:"regex" required:"true"`
	Replacement string `key:"replacement" required:"true"`

	whole, part *regexp.Regexp
	template    string
}

func (g *regexRouter) prepare() *badOption {
	var err error
	if g.whole, err = javaregex.CompileWhole(g.Regex); err == nil {
		g.part, err = javaregex.Compile(g.Regex)
	}
	if err != nil {
		return &badOption{"regex", err.Error()}
	}
	if g.template, err = javaregex.Template(g.part, g.Replacement); err != nil {
		return &badOption{"replacement", err.Error()}
	}
	return nil
}

// apply replaces the first match if the whole topic matches. With a reluctant pattern those two may differ.
func (g *regexRouter) apply(r *Record, _ side) (bool, *row.Rejection) {
	if g.whole.MatchString(r.Topic) {
		match := g.part.FindStringSubmatchIndex(r.Topic)
		r.Topic = r.Topic[:match[0]] + string(g.part.ExpandString(nil, g.template, r.Topic, match)) + r.Topic[match[1]:]
	}
	return true, nil
}

type timestampRouter struct {
	TopicFormat string `key:"topic.format" default:"${topic}-${timestamp}"`
	TimeFormat  string `key:"timestamp.format" default:"yyyyMMdd"`

	layout dateLayout
}

func (t *timestampRouter) prepare() *badOption {
	var err error
	if t.layout, err = parseDateLayout(t.TimeFormat); err != nil {
		return &badOption{"timestamp.format", err.Error()}
	}
	return nil
}

func (t *timestampRouter) apply(r *Record, _ side) (bool, *row.Rejection) {
	if r.Timestamp.IsZero() {
		return false, refuse("", "the record has no timestamp")
	}
	named := strings.ReplaceAll(t.TopicFormat, "${topic}", r.Topic)
	r.Topic = strings.ReplaceAll(named, "${timestamp}", t.layout.format(r.Timestamp))
	return true, nil
}
