package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/console/i18n"
)

// words are the functions that templates may call. `t` translates a template's own text, and `say` the English that a
// view or another package has put together.
func words(language i18n.Language) template.FuncMap {
	return template.FuncMap{
		"language": func() i18n.Language { return language },
		"t": func(english string, arguments ...any) string {
			texts := make([]string, len(arguments))
			for i, argument := range arguments {
				texts[i] = fmt.Sprint(argument)
			}
			return language.Text(english, texts...)
		},
		"say":     func(english any) string { return language.Message(fmt.Sprint(english)) },
		"count":   func(n int64, noun string) string { return language.Message(count(n, noun)) },
		"ago":     func(t time.Time) string { return language.Message(ago(t)) },
		"number":  inspect.Grouped,
		"seconds": inspect.Seconds,
		"moment":  moment,
		"capital": func(words any) string {
			if language != i18n.English { // a Chinese sentence may begin with a field's name, which keeps its case
				return fmt.Sprint(words)
			}
			return capital(words)
		},
		"spans":    codeSpans,
		"hint":     func(hint dlq.Hint) []textSpan { return translateHint(language, hint) },
		"readable": dlq.Readable,
		"lower":    func(name any) string { return strings.ToLower(fmt.Sprint(name)) },
		"span":     func(seconds float64) string { return language.Message(inspect.Span(seconds)) },
		"rate":     inspect.Rate,
	}
}

// count writes "1 letter" or "1,200 letters".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return inspect.Grouped(n) + " " + noun
}

// percent keeps two digits of a small share, and never rounds one to none or all.
func percent(share float64) string {
	switch p := 100 * share; {
	case p > 0 && p < 0.01:
		return "<0.01%"
	case p > 99.5 && p < 100:
		return ">99%"
	case p < 9.95:
		return strconv.FormatFloat(p, 'g', 2, 64) + "%"
	default:
		return strconv.FormatFloat(p, 'f', 0, 64) + "%"
	}
}

func shareOf(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/day)
	}
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// capital takes any kind of string.
func capital(words any) string {
	text := fmt.Sprint(words)
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// textSpan is a piece of a message, which is Code if it stood between backticks.
type textSpan struct {
	Text string
	Code bool
}

func codeSpans(message string) []textSpan {
	pieces := strings.Split(message, "`")
	if len(pieces)%2 == 0 {
		return []textSpan{{Text: message}}
	}
	spans := make([]textSpan, len(pieces))
	for i, piece := range pieces {
		spans[i] = textSpan{Text: piece, Code: i%2 == 1}
	}
	return spans
}
