package jdbc

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

var (
	// hostMode is the word that Connector/J and MariaDB's driver put before a list of hosts.
	hostMode = regexp.MustCompile(`(?i)^:(loadbalance|load-balance|replication|sequential|failover|aurora)://`)
	// listedHost ends at a comma that is outside parentheses.
	listedHost = regexp.MustCompile(`(?:[^,(]|\([^)]*\)?)+`)
	// hostByKeys is address=(host=a)(port=1) or (host=a,port=1).
	hostByKeys = regexp.MustCompile(`(?i)^(?:address=)?\((.*)\)$`)
	// hostsInBrackets is Connector/J's [a,b], and not an IPv6 address.
	hostsInBrackets = regexp.MustCompile(`^\[([^\[\]]*,[^\[\]]*)\]$`)
)

// cutHostMode returns what follows the "://", and whether the URL says that its hosts are equal.
func cutHostMode(written string) (rest string, areEqual, ok bool) {
	if mode := hostMode.FindString(written); mode != "" {
		return written[len(mode):], strings.Contains(strings.ToLower(mode), "balance"), true
	}
	rest, ok = strings.CutPrefix(written, "://")
	return rest, false, ok
}

// readHosts returns one host:port, or several between commas.
func readHosts(written string, defaultPort int) (string, bool) {
	var addresses []string
	for _, host := range listedHost.FindAllString(hostsInBrackets.ReplaceAllString(written, "$1"), -1) {
		address, ok := hocon.HostAndPort(plainHost(strings.TrimSpace(host)), defaultPort)
		if !ok {
			return "", false
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return strings.Join(addresses, ","), len(addresses) > 0
}

// plainHost rewrites a host that is given by keys as host:port. It returns "" for a key that only one host would have,
// such as a user.
func plainHost(written string) string {
	keys := hostByKeys.FindStringSubmatch(written)
	if keys == nil {
		return written
	}
	var host, port string
	for _, pair := range strings.FieldsFunc(keys[1], func(r rune) bool { return strings.ContainsRune("(),", r) }) {
		key, value, _ := strings.Cut(pair, "=")
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "host":
			host = strings.Trim(value, " []")
		case "port":
			port = ":" + strings.TrimSpace(value)
		case "type", "protocol": // the servers are asked for their roles
		default:
			return ""
		}
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return cmp.Or(host, "localhost") + port
}
