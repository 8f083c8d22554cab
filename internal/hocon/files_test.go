package hocon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestAValueFromAFile(t *testing.T) {
	job := filepath.Join(folderWith(t, map[string]string{
		"plain":         "hunter2\n",
		"windows":       "\ufeffhunter2\r\n",
		"db.properties": "# logins\r\nuser = etl\r\ndb.password=hunter\\u0032\r\n",
	}), "job.conf")
	for _, written := range []string{
		"${from_file:plain}", "${from_file:windows}", "${from_file:db.properties:db.password}", `""${from_file:plain}""`,
	} {
		root, err := Parse(job, []byte("a = "+written), nil)
		if err != nil || root.Get("a").Text != "hunter2" {
			t.Errorf("%s gives %v, %v", written, root, err)
		}
	}
	for written, want := range map[string]string{
		"${from_file:gone}":                 "cannot read",
		"${from_file:db.properties:passwd}": "has no key",
		`"${from_file:plain}"`:              "cannot be inside quotes",
	} {
		_, err := Parse(job, []byte("a = "+written), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gives the error %v, which should say %q", written, err, want)
		}
	}
}

func TestAChangeShowsInEachFileThatWasRead(t *testing.T) {
	folder := folderWith(t, map[string]string{"secret": "a", "part.conf": "b = 1", "ca.pem": "c"})
	text := "include \"part\"\ninclude \"later.conf\"\na { b = ${from_file:secret} }"
	root, err := Parse(filepath.Join(folder, "job.conf"), []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := root.Get("a").NewReport().ReadFile(filepath.Join(folder, "ca.pem")); err != nil {
		t.Fatal(err)
	}
	files := root.NewReport().Files()
	if len(files) != 4 {
		t.Fatalf("the files are %v", files)
	}
	for _, file := range files {
		before := file.Now()
		if err := os.WriteFile(file.Path, []byte("new"), 0o600); err != nil {
			t.Fatal(err)
		}
		if before != file || file.Now() == file {
			t.Errorf("%s should differ only after it is written", file.Path)
		}
	}
}
