package config

import (
	"fmt"
	"strings"
	"testing"
)

// FuzzURL checks that no URL panics the reader, or gets the password after it printed.
func FuzzURL(f *testing.F) {
	f.Add("mysql://etl@db:3306/shop?useSSL=false&serverTimezone=UTC", `a.${table_name}`)
	f.Add("postgresql://[::1]/shop?sslmode=require&currentSchema=a,b", `"s"."t"`)
	f.Add("mariadb://db?user=etl", "${field:kind}")
	f.Add("sqlite:file:shop.db?mode=rw", "`a.b`")
	f.Fuzz(func(t *testing.T, url, table string) {
		const secret = "hunter2"
		if strings.Contains(url+table, secret) || !strings.Contains(url, "?") ||
			strings.Contains(strings.ToLower(url), "cert") ||
			strings.Contains(strings.ToLower(url), "key") { // these name files to read
			return
		}
		j, err := parse(file{sink: fmt.Sprintf("url = %q, table = %q", "jdbc:"+url+"&password="+secret, table)}.String())
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(j.Warnings, j.Database)
		}
		if strings.Contains(said, secret) {
			t.Errorf("the password is in: %s", said)
		}
	})
}
