package jdbc

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"

	"github.com/spillway/spillway/internal/timezone"
)

const escapePassword = "move a password with symbols to the password option, or escape them, as %26 for &"

// Parameter is a driver's setting, from a URL's query or from the properties block.
type Parameter struct {
	Name, Value string
	Node        *hocon.Node
	// afterPassword marks what may be the rest of a password that has an unescaped &.
	afterPassword bool
	// bare marks a name with no "=", which may have its value joined to it.
	bare bool
}

// Key is the name in one case: the two drivers spell useSSL differently.
func (p Parameter) Key() string { return strings.ToLower(p.Name) }

// Subject names the parameter in a message.
func (p Parameter) Subject() string { return "the parameter " + hocon.SafeName(p.Name) }

// UnknownSubject is Subject for a name that no driver has.
func (p Parameter) UnknownSubject() string {
	if p.afterPassword {
		return "a parameter after the password"
	}
	if p.bare {
		return "a parameter that has no ="
	}
	return p.Subject()
}

// Errorf returns a mistake whose message begins with the Subject.
func (p Parameter) Errorf(format string, args ...any) *hocon.Error {
	return p.Node.Errorf("%s %s", p.Subject(), fmt.Sprintf(format, args...))
}

// Bool reads a parameter that is true or false.
func (u *URL) Bool(p Parameter) bool {
	// MariaDB's driver takes a bare name for true.
	if p.Value == "" || p.Value == "1" || p.Value == "0" {
		return p.Value != "0"
	}
	value, err := hocon.ParseBool(p.Value)
	if err != nil {
		u.Fail(p.Errorf("%v", err))
	}
	return value
}

func queryParameters(node *hocon.Node, query string) []Parameter {
	var parameters []Parameter
	afterPassword := false
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if name != "" {
			parameters = append(parameters, Parameter{name, hocon.Unescape(value), node, afterPassword, !hasValue})
			afterPassword = afterPassword || strings.Contains(strings.ToLower(name), "pass")
		}
	}
	return parameters
}

// Other deals with a parameter that the driver does not honour. It passes over a harmless one and fails for a
// refused one. An unknown one gets a warning, or fails if it seems to be about security.
func (u *URL) Other(p Parameter, harmless, refused, honoured []string) {
	if _, ok := hocon.Choose(p.Name, harmless); ok {
		return
	}
	if _, ok := hocon.Choose(p.Name, refused); ok {
		u.Fail(hocon.NotSupported(p.Node, p.Subject()).Suggest("remove it"))
		return
	}
	message := p.Node.Errorf("%s is unknown", p.UnknownSubject())
	if p.afterPassword {
		message.Suggestion = escapePassword
	}
	message = message.SuggestNearest(p.Name, slices.Concat(honoured, harmless))
	if aboutSecurity.MatchString(p.Key()) {
		message.Message += ", and a security setting is never ignored"
		u.Fail(message)
		return
	}
	message.Message += " and ignored"
	u.Warn(message)
}

// Duration reads a parameter that counts some unit of time, which units names.
func (u *URL) Duration(p Parameter, unit time.Duration, units string) time.Duration {
	count, err := strconv.ParseUint(p.Value, 10, 31)
	if err != nil {
		u.Fail(p.Errorf("must be a number of %s", units))
	}
	return time.Duration(count) * unit
}

// CompareZone warns of a zone that a user may expect to shift the times that are stored.
func (u *URL) CompareZone(p Parameter) {
	// A + that has been through a form's encoding is a space.
	named, err := timezone.Parse(strings.ReplaceAll(p.Value, " ", "+"))
	if err == nil && (sameClock(named, time.UTC) || sameClock(named, cmp.Or(u.Zone, time.UTC))) {
		return
	}
	warning := p.Errorf("is ignored, and env.job.time_zone decides").
		Suggest("set job.time_zone to the zone of the table's times")
	if err == nil {
		warning = warning.Suggest("set job.time_zone = %q to store times in that zone", named)
	}
	u.Warn(warning)
}

// sameClock reports whether two zones agree in both this year's winter and its summer.
func sameClock(a, b *time.Location) bool {
	for _, month := range []time.Month{time.January, time.July} {
		moment := time.Date(time.Now().Year(), month, 15, 0, 0, 0, 0, time.UTC)
		_, offsetA := moment.In(a).Zone()
		_, offsetB := moment.In(b).Zone()
		if offsetA != offsetB {
			return false
		}
	}
	return true
}
