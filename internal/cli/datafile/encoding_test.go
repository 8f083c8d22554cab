package datafile

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	saved, err := as.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestUTF16WithNoMarkIsRefusedUntilItIsNamed(t *testing.T) {
	orders := map[string]unicode.Endianness{"utf-16le": unicode.LittleEndian, "utf-16be": unicode.BigEndian}
	for name, order := range orders {
		for _, line := range []string{`{"a":1}`, "привет", "上海名前"} {
			file := encoded(t, unicode.UTF16(order, unicode.IgnoreBOM), line+"\n"+line+"\n")
			for _, job := range []Options{auto, csvJob, rawJob} {
				messages, err := collect(strings.NewReader(file), job)
				if len(messages) > 0 || err == nil || !strings.Contains(err.Error(), "no byte order mark") {
					t.Errorf("%s in %s: got %v, %v", line, name, messages, err)
				}
			}
			messages, err := collect(strings.NewReader(file), with(rawJob, func(o *Options) { o.Encoding = name }))
			if err != nil || len(messages) != 2 || string(messages[1].Value) != line {
				t.Errorf("%s with --encoding %s: got %v, %v", line, name, messages, err)
			}
		}
	}
}

func TestFilesThatAreNotTextAreRefused(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte("a,b\n1,2\n"))
	_ = zipper.Close()
	for _, file := range []string{
		zipped.String(),
		"%PDF-1.7\n%\xE2\xE3\xCF\xD3\nstream\n\x00\x01",
		encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "a,b\n1,2\n"),
		encoded(t, utf32.UTF32(utf32.BigEndian, utf32.UseBOM), "a,b\n1,2\n"),
	} {
		messages, err := collect(strings.NewReader(file), rawJob)
		if len(messages) > 0 || err == nil || !strings.Contains(err.Error(), notText) {
			t.Errorf("%q: got %v, %v", file, messages, err)
		}
	}
}

func TestAStrayZeroIsLeftToTheJob(t *testing.T) {
	messages, err := collect(strings.NewReader("{\"a\":1}\n{\"a\":\"\x00\"}\n"), auto)
	if err != nil || len(messages) != 2 {
		t.Errorf("got %v, %v", messages, err)
	}
}
