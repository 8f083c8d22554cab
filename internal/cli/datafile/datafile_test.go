package datafile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/row"
)

var (
	shape = row.NewSchema(row.Field{Name: "id", Type: row.Type{Kind: row.Decimal}},
		row.Field{Name: "full_name", Type: row.Type{Kind: row.String}})

	auto     = Options{Format: format.Config{Name: format.JSON}}
	declared = Options{Format: format.Config{Name: format.JSON, Schema: shape}}
	csvJob   = Options{Format: format.Config{Name: format.CSV, Schema: shape, FieldDelimiter: ","}}
	textJob  = Options{Format: format.Config{Name: format.Text, Schema: shape, FieldDelimiter: "::"}}
	rawJob   = Options{Format: format.Config{Name: format.Raw}}
	avroJob  = Options{Format: format.Config{Name: format.Avro}}
)

func with(o Options, change func(*Options)) Options {
	change(&o)
	return o
}

func collect(input io.Reader, o Options) (messages []Message, err error) {
	for m, err := range Read(input, o) {
		if err != nil {
			return messages, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

type example struct {
	options Options
	file    string
	// want has "line key=value" for each message, and notice is part of one.
	want   []string
	notice string
}

func lines(want ...string) []string { return want }

var examples = map[string]example{
	"empty": {auto, " \r\n", nil, ""},
	"JSON Lines": {
		auto,
		"\uFEFF{\"a\":1.10}\r\n\r\n{bad\r{\"a\":1e400}\x0A\x1A",
		lines(`1 ={"a":1.10}`, `3 ={bad`, `4 ={"a":1e400}`),
		"",
	},
	"a cut first line":     {auto, "{\"a\":\n{\"a\":2}\n", lines(`1 ={"a":`, `2 ={"a":2}`), ""},
	"a first line of junk": {auto, "oops\n{\"a\":2}\n", lines(`1 =oops`, `2 ={"a":2}`), ""},
	"lines of arrays":      {auto, "[{},{}]\n[{}]", lines(`1 =[{},{}]`, `2 =[{}]`), ""},
	"a row by position":    {declared, `[1,"a"]`, lines(`1 =[1,"a"]`), ""},
	"an array": {
		auto,
		`[{"a":"]\""}, 7,{"a":12345678901234567890.0}]`,
		lines(`1 ={"a":"]\""}`, `1 =7`, `1 ={"a":12345678901234567890.0}`),
		"",
	},
	"a pretty array": {auto, "[\n {\n  \"a\": [1]\n },\n {}\n]\n", lines(`2 ={"a":[1]}`, `5 ={}`), ""},
	"pretty objects": {auto, "{\n \"a\": 1\n}\n{\"a\": 2,\n \"b\": 3}", lines(`1 ={"a":1}`, `4 ={"a":2,"b":3}`), ""},
	"a Latin-1 line": {auto, "{\"a\":\"\xE9\"}", lines("1 ={\"a\":\"\xE9\"}"), "--encoding windows-1252"},
	"JSON keys": {
		with(auto, func(o *Options) { o.Key = "after.id" }),
		`{"after":{"ID":"7"}}` + "\n" + `{"after":{"id":7.0}}` + "\n{}",
		lines(`1 7={"after":{"ID":"7"}}`, `2 7.0={"after":{"id":7.0}}`, "3 ={}"),
		"",
	},

	"CSV": {
		auto,
		"a,b\r\n007,\"x\r\n\"\"y\"\"\"\r\n,\r\n5\" disk,\"\"",
		lines(`2 ={"a":"007","b":"x\n\"y\""}`, `5 ={"a":"5\" disk","b":null}`),
		"",
	},
	"a title": {
		auto,
		"Orders, March;;\n\na;b;c\n1;x,y;3\n",
		lines(`4 ={"a":"1","b":"x,y","c":"3"}`),
		"the header is on line 3",
	},
	"sep=":       {auto, "sep=;\na,x;b\n1;2\n", lines(`3 ={"a,x":"1","b":"2"}`), ""},
	"one column": {auto, "a\n1\n2\n", lines(`2 ={"a":"1"}`, `3 ={"a":"2"}`), ""},
	"padding":    {auto, "a, b\n1, x\n2, \" y\"", lines(`2 ={"a":"1","b":"x"}`, `3 ={"a":"2","b":" y"}`), ""},
	"joined files": {
		auto,
		"a\tb\n1\t2\n\uFEFFa\tb\n3\t4",
		lines(`2 ={"a":"1","b":"2"}`, `4 ={"a":"3","b":"4"}`),
		"repeats the header",
	},
	"lost digits": {auto, "a\n1.23457E+15", lines(`2 ={"a":"1.23457E+15"}`), "last digits"},
	"header case": {
		declared,
		"Export,today\nFull Name, ID \n1.234,1\n",
		lines(`3 ={"full_name":"1.234","id":"1"}`),
		"title",
	},
	"a field lacks": {declared, "id,x\n1,2\n", lines(`2 ={"id":"1","x":"2"}`), "lacks full_name"},
	"decimal comma": {
		with(declared, func(o *Options) { o.Decimal = DecimalComma }),
		"id;full_name\n1.234,50;1,5",
		lines(`2 ={"id":"1234.50","full_name":"1,5"}`),
		"",
	},
	"Windows-1252": {
		with(auto, func(o *Options) { o.Encoding = "windows-1252" }),
		"a\n\x80\xE9",
		lines(`2 ={"a":"€é"}`),
		"",
	},
	"absent cells": {with(auto, func(o *Options) {
		o.Empty = EmptyAbsent
		o.ShortRows = true
		o.Key = "A"
	}), "a,b,c\n1,\n", lines(`2 1={"a":"1"}`), ""},
	"a named line": {
		with(auto, func(o *Options) { o.HeaderLine = 2 }),
		"x,y\na,2024\n1,2\n",
		lines(`3 ={"a":"1","2024":"2"}`),
		"",
	},

	"a csv job, by name":     {csvJob, "Full_Name;ID\na,b;1\n", lines(`2 =1,"a,b"`), ""},
	"a csv job, by position": {csvJob, "1,id\n2,\"\"\n3,\n", lines(`1 =1,id`, `2 =2,""`, `3 =3,`), ""},
	"a text job, by name":    {textJob, "id,full_name\n1,a\n", lines(`2 =1::a`), ""},
	"a text job's own lines": {
		with(textJob, func(o *Options) { o.Key = "id" }),
		"1::\"a\n2::b,c\n",
		lines(`1 1=1::"a`, `2 2=2::b,c`),
		"",
	},
	"a raw job": {rawJob, "[INFO] a,b\r\n\r\n c\r\n", lines("1 =[INFO] a,b", "3 = c"), ""},
	"a whole file": {
		with(avroJob, func(o *Options) { o.Layout = Whole }),
		"\x00\r\n\xFF",
		lines("1 =\x00\r\n\xFF"),
		"",
	},
	"base64": {
		with(avroJob, func(o *Options) { o.Layout = Base64 }),
		"AAI=\r\nAAQ\r\n",
		lines("1 =\x00\x02", "2 =\x00\x04"),
		"",
	},
}

func TestExamples(t *testing.T) {
	for name, c := range examples {
		t.Run(name, func(t *testing.T) {
			var notices string
			c.options.Notice = func(notice string) { notices += notice }
			messages, err := collect(iotest.OneByteReader(strings.NewReader(c.file)), c.options)
			var got []string
			for _, m := range messages {
				got = append(got, fmt.Sprintf("%d %s=%s", m.Line, m.Key, m.Value))
			}
			if err != nil || !slices.Equal(got, c.want) {
				t.Errorf("got %q, %v\nwant %q", got, err, c.want)
			}
			if !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
				t.Errorf("the notices are %q, want %q", notices, c.notice)
			}
		})
	}
}

var mistakes = []struct {
	options Options
	file    string
	line    int
	says    string
}{
	{auto, "PK\x03\x04\x14\x00rest", 0, "Excel workbook"},
	{auto, "a,b\n1,x\n2,\"y\ncaf\xE9\"\n", 4, "--encoding windows-1252"},
	{auto, "caf\xE9,b\nx,y\n", 1, "--encoding windows-1252"},
	{auto, "\xFF\xFEa\x00\n\x00\x00\xD8x\x00", 2, "not valid UTF-16"},
	{auto, "[\n{\"a\":1},\n{\"a\":\n1,}\n]", 4, "not valid JSON"},
	{auto, "[\n{\"a\":1},\n", 1, "never closed"},
	{auto, "a,b\n1,2\n3,\"x\n4,5\n", 3, "never closed"},
	{auto, "a,b\n1,2\n\"3\"x,4\n", 3, "after its closing quote"},
	{auto, "\"a\"x,b\nc,d\ne,f\n", 1, "after its closing quote"},
	{auto, "a,b\n1,2\n3,4\n5,6,7\n", 4, "has 3 cells"},
	{auto, "a,b\n1,2\nTotal: 1\n", 3, "--short-rows"},
	{auto, "1,x\n2,y\n", 1, "no header"},
	{auto, "name\nSmith, J\nDoe, K\n", 1, "--header-line"},
	{auto, "Exported by,Bob\nDate,2024-01-01\n\nid,name\n1,x\n", 1, "line 4 could be the header"},
	{auto, "Orders, March\n\nid,name\n1,x\n", 1, "line 3 could be the header"},
	{auto, "// orders\n[\n{\"a\":1}\n]", 1, "not valid JSON"},
	{auto, "a,a\n1,2\n", 1, "two columns"},
	{auto, ",a\n0,x\n", 2, "no name"},
	{auto, "a,b;c\nd,e;f\n", 1, "--delimiter"},
	{auto, "a;b\n1;2,5\n", 2, "--decimal comma"},
	{declared, "id;full_name\n1.234;x\n", 2, "--decimal comma"},
	{declared, "a,b\n1,2\n", 1, "id, full_name"},
	{with(auto, func(o *Options) { o.Key = "c" }), "a,b\n1,2\n", 1, "--key c"},
	{textJob, "id,full_name\n1,a::b\n", 2, "holds a delimiter"},
	{csvJob, `{"id":1}`, 0, "the job reads csv"},
	{avroJob, `{"id":1}`, 0, "--as base64"},
	{Options{Format: format.Config{Name: format.DebeziumJSON}}, "a,b\n1,2\n", 0, "debezium_json"},
}

func TestMistakesNameTheirCauseAndLine(t *testing.T) {
	for _, c := range mistakes {
		_, err := collect(strings.NewReader(c.file), c.options)
		mistake, ok := errors.AsType[*Error](err)
		if !ok || mistake.Line != c.line || !strings.Contains(mistake.Problem, c.says) {
			t.Errorf("%q: got %v, want line %d and %q", c.file, err, c.line, c.says)
		}
	}
}

// endless repeats a text, and counts the bytes that it has given.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestAnEndlessMessageIsRefusedSoon(t *testing.T) {
	for start, rest := range map[string]string{`{"a":"`: "x", "[\n": "[", "a,b\n1,2\n3,\"": "x\n", "a": "x"} {
		input := &endless{text: rest}
		_, err := collect(io.MultiReader(strings.NewReader(start), input),
			with(auto, func(o *Options) { o.Format.MaxMessageBytes = 1000 }))
		if err == nil || !strings.Contains(err.Error(), "max_message_bytes") || input.read > 2*window {
			t.Errorf("%q: got %v after %d bytes", start, err, input.read)
		}
	}
}

func TestEndlessFilesStream(t *testing.T) {
	for start, rest := range map[string]string{"": "{\"a\":\"1\"}\n", "[": `{"a":"1"},`, "a\n": "1\n"} {
		input := &endless{text: rest}
		count := 0
		for m, err := range Read(io.MultiReader(strings.NewReader(start), input), auto) {
			count++
			if err != nil || string(m.Value) != `{"a":"1"}` || input.read > count*len(rest)+2*window {
				t.Fatalf("%q: message %d is %q, %v, after %d bytes", start, count, m.Value, err, input.read)
			} else if count*len(rest) > 2*window {
				break
			}
		}
	}
}

func TestAFailingInputIsNotAnEnd(t *testing.T) {
	broken := errors.New("broken")
	for _, start := range []string{"", "{\"a\":1}\n{", "[\n{}", "a,b\n1,2\n"} {
		if _, err := collect(io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken)), auto); !errors.Is(
			err,
			broken,
		) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}
