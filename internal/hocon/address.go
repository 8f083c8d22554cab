package hocon

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var addressForm = regexp.MustCompile(`^(?:([\pL\pN_.-]+)|\[([[:xdigit:]:.]+(?:%[\w.-]+)?)\])(?::(\d{1,5}))?$`)

// HostAndPort checks an address, in which the port may be left out, and gives it one spelling.
func HostAndPort(written string, defaultPort int) (string, bool) {
	parts := addressForm.FindStringSubmatch(written)
	if parts == nil {
		return "", false
	}
	port := defaultPort
	if parts[3] != "" {
		port, _ = strconv.Atoi(parts[3])
	}
	return net.JoinHostPort(strings.ToLower(parts[1])+parts[2], strconv.Itoa(port)), port >= 1 && port <= 65535
}

// Unescape leaves a text as it is if its % signs are not escapes, as in a password pasted whole.
func Unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
