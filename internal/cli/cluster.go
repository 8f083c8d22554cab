package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/magiconair/properties"
	"github.com/spf13/pflag"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/usage"
)

const (
	kafkaConfigVariable    = "SPILLWAY_KAFKA_CONFIG"
	registryConfigVariable = "SPILLWAY_REGISTRY_CONFIG"
)

// configFiles hold settings of a cluster that must not be arguments, which other users of the machine can see.
type configFiles struct{ kafka, registry string }

func (f *configFiles) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.kafka, "kafka-config-file", "",
		"a properties `file` like --kafka-config, for secrets; "+kafkaConfigVariable+" takes the same text")
	flags.StringVar(&f.registry, "registry-config-file", "",
		"a properties `file` like --registry-config, for secrets; "+registryConfigVariable+" takes the same text")
}

// completeCluster adds the settings of the environment and of the files. An argument wins over a file, and a
// file over the environment.
func (a *program) completeCluster(cluster *config.ClusterFlags, files configFiles) error {
	if cluster.HoldsSecret() {
		fmt.Fprintln(a.stderr, "warning: other users of this machine can see a secret in the arguments; "+
			"put it in --kafka-config-file or --registry-config-file")
	}
	kafka, err := readSettings(kafkaConfigVariable, "--kafka-config-file", files.kafka)
	if err != nil {
		return err
	}
	cluster.KafkaConfig = slices.Concat(kafka, cluster.KafkaConfig)
	if cluster.Registry == "" && files.registry == "" {
		return nil // the variable may be there for other commands
	}
	registry, err := readSettings(registryConfigVariable, "--registry-config-file", files.registry)
	if err != nil {
		return err
	}
	cluster.RegistryConfig = slices.Concat(registry, cluster.RegistryConfig)
	return nil
}

// readSettings returns the properties of an environment variable and then those of a file, as name=value.
func readSettings(variable, flag, file string) ([]string, error) {
	settings, err := parseProperties(variable, []byte(os.Getenv(variable)))
	if err != nil || file == "" {
		return settings, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, usage.Errorf("%s: %v", flag, err)
	}
	more, err := parseProperties(flag, text)
	return append(settings, more...), err
}

func parseProperties(origin string, text []byte) ([]string, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(text)
	if err != nil { // its text could quote a secret
		return nil, usage.Error(origin + " is not in the form of Java's properties: one name=value on each line")
	}
	var settings []string
	for _, name := range parsed.Keys() {
		settings = append(settings, name+"="+parsed.GetString(name, ""))
	}
	return settings, nil
}
