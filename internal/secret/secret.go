// Package secret keeps passwords and tokens out of logs and messages.
package secret

import (
	"fmt"
	"io"
	"log/slog"
)

// Text is a text that prints, logs and marshals as ***.
type Text string

const masked = "***"

// Reveal returns the text itself.
func (s Text) Reveal() string { return string(s) }

func (Text) String() string { return masked }

// Format masks the text under every verb, %#v and %x too.
func (Text) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, masked) }

func (Text) LogValue() slog.Value { return slog.StringValue(masked) }

func (Text) MarshalText() ([]byte, error) { return []byte(masked), nil }
