//go:build integration

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/processor"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// words makes a row of each word of the field "text". Some words make it go wrong, after it has emitted others.
type words struct{}

func (words) Bind(schema *row.Schema) (transforms.Step, error) {
	text, err := schema.Find("text")
	output := row.NewSchema(row.Field{Name: "word", Type: row.Type{Kind: row.String}})
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		for word := range strings.FieldsSeq(in.At(text).Text()) {
			switch word {
			case "explosive":
				panic("cannot handle " + in.At(text).Text())
			case "puzzling":
				return errors.New("cannot handle " + in.At(text).Text())
			case "rude":
				return row.Reject(row.RuleError, "text", "text is impolite")
			}
			out.Add().Values[0] = row.StringValue(word)
		}
		return nil
	}}, err
}

// runWords runs a BATCH job in this process, with a transform of its own.
func runWords(t *testing.T, env string, texts ...string) (*e2e.Sandbox, error) {
	t.Helper()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (word text PRIMARY KEY)")
	for _, text := range texts {
		s.Produce(fmt.Sprintf(`{"text":%q}`, text))
	}
	registry := transforms.NewRegistry()
	must(t, transforms.Spec[struct{}]{
		Name: "Words", New: func(struct{}, transforms.Env) (transforms.Transform, error) { return words{}, nil },
	}.Register(registry))
	text := s.JobText(e2e.Job{Env: env, Source: "schema { fields { text = string } }", Transform: "Words {}"})
	j, err := config.Parse(s.JobFile, []byte(text), nil, registry)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
	defer cancel()
	_, err = app.NewMember(j, slog.New(slog.NewTextHandler(t.Output(), nil))).Run(ctx)
	must(t, ctx.Err())
	return s, err
}

func TestAllThatARowFansOutToLandsOrNone(t *testing.T) {
	t.Parallel()
	s, err := runWords(t, "", "a b", "c a d", "", "e rude", "f f", "c e f")
	must(t, err)
	expectRows(t, s, "a", "b", "c", "e", "f")
	expectLetters(t, s, "1 SINK DUPLICATE_KEY", "3 TRANSFORM RULE_ERROR text", "4 SINK DUPLICATE_KEY")
	e2e.EqualList(t, "the ledger", s.Rows("SELECT consumed, written, filtered, rejected FROM spillway_positions"),
		"6|2|1|3")
}

func TestABugInATransformFailsTheJob(t *testing.T) {
	t.Parallel()
	for _, word := range []string{"explosive", "puzzling"} {
		t.Run(word, func(t *testing.T) {
			t.Parallel()
			s, err := runWords(t, "error_handler { include_original_data = false }", "a", "b "+word, "c")
			if err == nil || errors.As(err, new(*processor.HaltError)) {
				t.Fatalf("got %v, want a system failure", err)
			}
			e2e.Contains(t, "the error", err.Error(), "Words", "cannot handle", s.Name, "offset 1")
			expectAbsent(t, "the error", err.Error(), word)
			expectRows(t, s, "a")
			expectLetters(t, s)
			e2e.EqualList(t, "the group's offsets", s.Committed(), 1)
		})
	}
}

func TestOnPanicRejectMakesLettersOfBugs(t *testing.T) {
	t.Parallel()
	s, err := runWords(t, "transform_error_handler { on_panic = REJECT, include_stacktrace = true }", "a", "b explosive",
		"c puzzling", "d")
	must(t, err)
	expectRows(t, s, "a", "d")
	letters := expectLetters(t, s, "1 TRANSFORM RULE_ERROR", "2 TRANSFORM RULE_ERROR")
	e2e.Equal(t, "the plugin", letters[0].PluginName, "Words")
	e2e.Contains(t, "the trace of a panic", orNull(letters[0].Stacktrace), "cannot handle b explosive", "plugin_test.go")
	e2e.Contains(t, "the trace of an error", orNull(letters[1].Stacktrace), "caused by", "cannot handle c puzzling")
}
