package console

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/dlq"
)

// payloadLine is a line of a payload, split after its JSON key if it has one.
type payloadLine struct {
	Key, Rest string
	// AtFault is set for a field that the error names. Own is set for the letter's row in a message of several.
	AtFault, Own bool
	// path has the names and the positions in arrays that lead to the line's value.
	path []string
}

var leadingKey = regexp.MustCompile(`^ *("(?:[^"\\]|\\.)*"):`)

// splitEnvelope takes the schema out of Kafka Connect's envelope, where it would push the row out of sight.
func splitEnvelope(message string) (payload, schema string) {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(message), &members) != nil || len(members) != 2 ||
		!bytes.HasPrefix(members["schema"], []byte("{")) || !bytes.HasPrefix(members["payload"], []byte("{")) {
		return message, ""
	}
	return string(members["payload"]), string(members["schema"])
}

// payloadLines indents JSON, which changes no value's spelling.
func payloadLines(payload string) []payloadLine {
	if payload == "" {
		return nil
	}
	var indented bytes.Buffer
	// Deep nesting grows with the square of its depth when indented.
	tooDeep := strings.Count(payload, "[")+strings.Count(payload, "{") > 500
	if tooDeep || json.Indent(&indented, []byte(payload), "", "  ") != nil {
		return []payloadLine{{Rest: payload}}
	}
	type container struct {
		path    []string
		members int
	}
	var open []container
	var lines []payloadLine
	for text := range strings.SplitSeq(strings.TrimSpace(indented.String()), "\n") {
		line := payloadLine{Rest: text}
		if len(open) > 0 {
			parent := &open[len(open)-1]
			name := strconv.Itoa(parent.members)
			if key := leadingKey.FindStringSubmatch(text); key != nil {
				line = payloadLine{Key: key[0], Rest: text[len(key[0]):]}
				_ = json.Unmarshal([]byte(key[1]), &name) // Indent has checked it
			}
			parent.members++
			line.path = append(slices.Clone(parent.path), name)
			if strings.IndexAny(strings.TrimSpace(text), "}]") == 0 {
				line.path = parent.path
				open = open[:len(open)-1]
			}
		}
		if strings.HasSuffix(text, "{") || strings.HasSuffix(text, "[") {
			open = append(open, container{path: line.path})
		}
		lines = append(lines, line)
	}
	return lines
}

// below returns the rest of the line's path, if that starts with a prefix.
func (l payloadLine) below(prefix []string) (rest []string, found bool) {
	if len(l.path) < len(prefix) || !slices.Equal(l.path[:len(prefix)], prefix) {
		return nil, false
	}
	return l.path[len(prefix):], true
}

// markRow marks a letter's own row, and the fields at fault in it. It marks nothing if it cannot find the row.
func markRow(lines []payloadLine, letter *dlq.Entry, isEvent bool) {
	place, found := findRow(lines, letter, isEvent)
	if !found {
		return
	}
	faults := strings.Split(letter.Field, ",")
	for i := range lines {
		line := &lines[i]
		rest, inRow := line.below(place)
		isField := func(field string) bool { return strings.EqualFold(field, strings.Join(rest, ".")) }
		line.Own = inRow && letter.Rows > 1
		line.AtFault = inRow && line.Key != "" && len(rest) > 0 && slices.ContainsFunc(faults, isField)
	}
}

// findRow returns the path of a letter's row.
func findRow(lines []payloadLine, letter *dlq.Entry, isEvent bool) (path []string, found bool) {
	has := func(path ...string) bool {
		return slices.ContainsFunc(lines, func(line payloadLine) bool {
			rest, _ := line.below(path)
			return len(rest) > 0
		})
	}
	var root []string
	if has("payload") && (isEvent || has("schema")) {
		root = []string{"payload"}
	}
	index := strconv.Itoa(int(letter.Index))
	places := [][]string{{index}}
	if isEvent {
		places = append(places, []string{"data", index})
	}
	if isEvent && letter.Rows <= 1 {
		places = append(places, []string{"after"}, []string{"data"}, []string{"before"})
	}
	for _, place := range places {
		if path := slices.Concat(root, place); has(path...) {
			return path, true
		}
	}
	return root, letter.Rows <= 1
}
