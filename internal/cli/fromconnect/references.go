package fromconnect

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

// reference is a config provider's: ${alias:path:key} or ${alias:key}.
var reference = regexp.MustCompile(`\$\{([^}:]+):(?:([^}:]*):)?([^}]*)}`)

const (
	fileProvider      = "FileConfigProvider"
	directoryProvider = "DirectoryConfigProvider"
	envProvider       = "EnvVarConfigProvider"
	secretProvider    = "KubernetesSecretConfigProvider"
	configMapProvider = "KubernetesConfigMapConfigProvider"
)

// usualProviders are for an alias that no worker's file declares.
var usualProviders = map[string]string{
	"file": fileProvider, "dir": directoryProvider, "directory": directoryProvider, "env": envProvider,
	"strimzifile": fileProvider, "strimzidir": directoryProvider, "strimzienv": envProvider,
	"secrets": secretProvider, "strimzisecrets": secretProvider, "configmaps": configMapProvider,
}

func className(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	notInName    = regexp.MustCompile(`[^A-Z0-9]+`)
	// plainPath is one that ${from_file:} takes without quotes.
	plainPath = regexp.MustCompile(`^[^\s"${}:]+$`)
	// hidden is what some REST APIs give in the place of a password.
	hidden = regexp.MustCompile(`^(\*{4,}|\[hidden])$`)
)

// passOn returns a setting's value for the job file, with the providers' references made into Spillway's own.
func (t *translation) passOn(s setting) value {
	var v value
	done := 0
	for _, at := range reference.FindAllStringIndex(s.value, -1) {
		if at[0] > done {
			v.text += quote(s.value[done:at[0]])
		}
		parts := reference.FindStringSubmatch(s.value[at[0]:at[1]])
		v.text += t.referTo(s, parts[1], parts[2], parts[3])
		v.standIn = quote("unknown")
		done = at[1]
	}
	if done < len(s.value) || done == 0 {
		v.text += quote(s.value[done:])
	}
	return v
}

func (t *translation) referTo(s setting, alias, place, key string) string {
	provider := usualProviders[alias]
	if declared := t.worker.take("config.providers." + alias + ".class"); declared.isSet {
		provider = className(declared.value)
	}
	switch {
	case provider == "":
		t.refuse(s, "refers to a config provider that is not declared; give the worker's file with --worker")
		return `""`
	case provider == envProvider && variableName.MatchString(key):
		return "${" + key + "}"
	case provider == fileProvider && plainPath.MatchString(place) && plainPath.MatchString(key):
		return "${from_file:" + t.absolute(place) + ":" + key + "}"
	case provider == directoryProvider && plainPath.MatchString(path.Join(place, key)):
		return "${from_file:" + t.absolute(path.Join(place, key)) + "}"
	case provider == secretProvider:
		return t.variable(place+"_"+key, fmt.Sprintf("the key %s of the Secret %s", key, place))
	case provider == configMapProvider:
		return t.variable(place+"_"+key, fmt.Sprintf("the key %s of the ConfigMap %s", key, place))
	default:
		return t.variable(place+"_"+key, fmt.Sprintf("what %s gives for %s", provider, strings.TrimSpace(place+" "+key)))
	}
}

// absolute passes a path on, and warns of one that depends on the worker's folder.
func (t *translation) absolute(file string) string {
	if !path.IsAbs(file) {
		t.note(&t.header, "The path %s was relative to the worker's folder. Make it absolute.", file)
	}
	return file
}

// variable stands for a secret that Spillway cannot fetch.
func (t *translation) variable(after, content string) string {
	name := strings.Trim(notInName.ReplaceAllString(strings.ToUpper(after), "_"), "_")
	if !variableName.MatchString(name) {
		name = "SECRET_" + name
	}
	t.note(&t.header, "Set the environment variable %s to %s.", name, content)
	return "${" + name + "}"
}

var (
	secretKey = regexp.MustCompile(`(?i)password|secret|token$|jaas|user\.info|keystore\.key$`)
	// secretInText finds a password in a URL, or one of a login module's secrets, that is not a reference.
	secretInText = regexp.MustCompile(
		`(?i)(password|secret\w*|token)\s*=\s*("\x00*[^"\x00]|'\x00*[^'\x00]|[^\s"'&;\x00])|//[^/@]*:[^/@\x00]+@`)
)

// passOnSecret is passOn for a setting that may be a secret or have one in it.
func (t *translation) passOnSecret(s setting) value {
	if hidden.MatchString(s.value) {
		return value{t.variable(t.name+"_"+s.key, "the value of "+s.key+", which the input hides"), quote("unknown")}
	}
	literal := reference.ReplaceAllString(s.value, "\x00")
	isLogin := strings.HasSuffix(s.key, "jaas.config")
	isWholeSecret := secretKey.MatchString(s.key) && !isLogin && strings.Trim(literal, "\x00:") != ""
	if isWholeSecret || secretInText.MatchString(literal) {
		t.job.holdsSecret = true
		t.note(&t.header, "This file holds a secret, so only its owner may read it. "+
			"Put a ${VARIABLE} or a ${from_file:PATH} in its place before you share it.")
	}
	return t.passOn(s)
}
