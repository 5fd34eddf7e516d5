package cli

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
)

const controlVariable = "TENURE_CONTROL_NAMESPACE"

// connection is the way to Temporal, named as the temporal CLI names it: flags
// win over TEMPORAL_* variables, and those over the profile.
type connection struct {
	flags                *pflag.FlagSet
	given                envconfig.ClientConfigProfile
	source               envconfig.LoadClientConfigProfileOptions
	namespaces, profiles repeated
	tls                  tlsFlags
	codec                codecFlags
	apiKeyFile           string
	meta                 []string
	identity             string
	taskQueue            string
	controlNamespace     string
	timeout              time.Duration
	connectTimeout       time.Duration
	// local is the address of dev's own server.
	local string

	// profile is all three sources merged, once load has run.
	profile envconfig.ClientConfigProfile
}

func (c *connection) addFlags(to *pflag.FlagSet) {
	c.flags = to
	to.StringVar(&c.given.Address, "address", "", "Temporal's `host:port` (default "+client.DefaultHostPort+")")
	c.namespaces.last = &c.given.Namespace
	to.VarP(&c.namespaces, "namespace", "n", "Temporal namespace `name` (default \"default\")")
	to.StringVar(&c.taskQueue, "task-queue", protocol.DefaultTaskQueue, "`name` of the control plane's task queue; a deployment stays on the one where it was created")
	to.StringVar(&c.controlNamespace, "control-namespace", "", "`namespace` of Tenure's own workflows, if it is not the deployments' (or $"+controlVariable+")")

	// These would bury each command's own flags, so a help topic lists them.
	rare := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	c.addRareFlags(rare)
	rare.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	to.AddFlagSet(rare)
}

func (c *connection) addRareFlags(to *pflag.FlagSet) {
	to.StringVar(&c.given.APIKey, "api-key", "", "API `key`; turns TLS on")
	to.StringVar(&c.apiKeyFile, "api-key-file", "", "`path` of a file with the API key, which may be rotated")
	to.StringVar(&c.given.Authority, "client-authority", "", "`value` of the gRPC :authority header")
	to.StringArrayVar(&c.meta, "grpc-meta", nil, "gRPC header as `KEY=VALUE`; may repeat")
	to.StringVar(&c.identity, "identity", "", "your `name` in the history, which Tenure does not verify (default user@host)")
	durationVar(to, &c.timeout, "command-timeout", protocol.DefaultTimeout, "how long to wait for an answer")
	durationVar(to, &c.connectTimeout, "client-connect-timeout", protocol.DefaultTimeout, "how long one attempt to connect may take")
	c.profiles.last = &c.source.ConfigFileProfile
	to.Var(&c.profiles, "profile", "profile `name` in the config file")
	to.StringVar(&c.source.ConfigFilePath, "config-file", "", "`path` of the temporal CLI's config file")
	to.BoolVar(&c.source.DisableFile, "disable-config-file", false, "ignore the config file")
	to.BoolVar(&c.source.DisableEnv, "disable-config-env", false, "ignore TEMPORAL_* variables")
	c.tls.addFlags(to)
	c.codec.addFlags(to)
}

func connectionHelp() *cobra.Command {
	flags := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	new(connection).addRareFlags(flags)
	return &cobra.Command{
		Use:   "connection",
		Short: "Flags, variables and profiles for reaching Temporal",
		Long: `Tenure reaches Temporal as the temporal CLI does, and reads the same config file.
Flags win over variables such as TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and
TEMPORAL_API_KEY, and those win over the profile. Keys and certificates that come from
files, the config file too, can be rotated while a command runs.

Example:
  tenure status --profile production

Besides --address, --namespace, --control-namespace and --task-queue, every command takes:
` + flags.FlagUsagesWrapped(80),
	}
}

func (c *connection) address() string   { return cmp.Or(c.profile.Address, client.DefaultHostPort) }
func (c *connection) namespace() string { return cmp.Or(c.profile.Namespace, client.DefaultNamespace) }

func (c *connection) site() protocol.Site {
	return protocol.Site{Namespace: c.namespace(), Control: c.controlNamespace}
}

// toWorkflows returns the connection to the namespace that Tenure's workflows are in.
func (c *connection) toWorkflows() *connection {
	if !c.site().HasControl() {
		return c
	}
	control := new(*c)
	control.given.Namespace, control.profile.Namespace, control.controlNamespace = c.controlNamespace, c.controlNamespace, ""
	return control
}

func (c *connection) answerLimit() time.Duration { return cmp.Or(c.timeout, protocol.DefaultTimeout) }

func (c *connection) starterOptions() starter.Options {
	return starter.Options{Namespace: c.namespace(), ControlNamespace: c.controlNamespace, TaskQueue: c.taskQueue, Timeout: c.answerLimit()}
}

// sender is the name that goes into a deployment's history.
func (c *connection) sender() string {
	if c.identity != "" {
		return c.identity
	}
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(name, "unknown") + "@" + cmp.Or(host, "unknown")
}

func (c *connection) load() (err error) {
	if c.profile, err = c.resolve(); err != nil {
		return err
	}
	c.controlNamespace = cmp.Or(c.controlNamespace, os.Getenv(controlVariable))
	if err := c.site().Check(); err != nil {
		return badCall("--control-namespace: %v, and name the deployments' with --namespace", err)
	}
	return nil
}

// useLocal points the connection at dev's own server. A profile's credentials
// are for another one, but its codec is what other commands will use here.
func (c *connection) useLocal(address string) {
	c.local = address
	c.profile = c.localProfile(c.profile)
}

func (c *connection) localProfile(p envconfig.ClientConfigProfile) envconfig.ClientConfigProfile {
	return envconfig.ClientConfigProfile{Address: c.local, Namespace: p.Namespace, Codec: p.Codec}
}

// resolve merges the flags with the variables and the profile, as they are now.
func (c *connection) resolve() (p envconfig.ClientConfigProfile, err error) {
	if p, err = c.loadProfile(); err != nil {
		return p, err
	}
	p.Address = cmp.Or(c.given.Address, p.Address)
	p.Namespace = cmp.Or(c.given.Namespace, p.Namespace)
	p.Authority = cmp.Or(c.given.Authority, p.Authority)
	if p.Codec, err = c.codec.over(p.Codec); err != nil || c.local != "" {
		return c.localProfile(p), err
	}
	if p.APIKey, err = c.apiKey(p.APIKey); err != nil {
		return p, err
	}
	for _, pair := range c.meta {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			// The text is not repeated: it may be a token.
			return p, badCall("--grpc-meta takes KEY=VALUE")
		}
		if p.GRPCMeta == nil {
			p.GRPCMeta = map[string]string{}
		}
		p.GRPCMeta[strings.ToLower(key)] = value
	}
	if strings.HasPrefix(p.Address, "http://") || strings.HasPrefix(p.Address, "https://") {
		return p, badCall("Temporal's address is HOST:PORT, not a URL; for TLS add --tls")
	}
	p.TLS, err = c.tls.over(p.TLS, c.flags)
	return p, err
}

func (c *connection) apiKey(otherwise string) (string, error) {
	switch given := c.flags.Changed("api-key"); {
	case given && c.apiKeyFile != "":
		return "", badCall("give --api-key or --api-key-file, not both")
	case given:
		return c.given.APIKey, nil
	case c.apiKeyFile == "":
		return otherwise, nil
	}
	data, err := os.ReadFile(c.apiKeyFile)
	if err != nil {
		return "", badCall("--api-key-file: %v", err)
	}
	text, fault := input.Text(data)
	if fault != nil {
		return "", badCall("--api-key-file: %s: %s", c.apiKeyFile, fault.Message)
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", badCall("--api-key-file: %s must hold the key and nothing else", c.apiKeyFile)
	}
	return words[0], nil
}

func (c *connection) loadProfile() (envconfig.ClientConfigProfile, error) {
	var none envconfig.ClientConfigProfile
	if c.source.DisableFile && c.source.DisableEnv {
		return none, nil
	}
	// envconfig takes a missing file for an empty one, which would send the
	// command to the default server.
	if path := c.source.ConfigFilePath; path != "" && !c.source.DisableFile {
		if _, err := os.Stat(path); err != nil {
			return none, badCall("--config-file: %v", err)
		}
	}
	source := c.source
	if source.EnvLookup == nil {
		source.EnvLookup = envconfig.EnvLookupOS
	}
	source.EnvLookup = withOlderNames{source.EnvLookup}
	profile, err := envconfig.LoadClientConfigProfile(source)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		// The parser's own message quotes the text, which may be a key.
		path := cmp.Or(c.source.ConfigFilePath, os.Getenv("TEMPORAL_CONFIG_FILE"), envconfig.DefaultConfigFilePath())
		return none, badCall("%s:%d: not valid TOML", path, syntax.Position.Line)
	}
	if err != nil {
		return none, badCall("Temporal's configuration: %v", err)
	}
	return profile, nil
}

// sameServerFlags are the flags, credentials apart, that make another command
// reach the same namespace.
func (c *connection) sameServerFlags() []string {
	var flags []string
	for _, flag := range [][]string{
		{"--address", c.given.Address}, {"--namespace", c.given.Namespace},
		{"--profile", c.source.ConfigFileProfile}, {"--config-file", c.source.ConfigFilePath},
	} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	if c.source.DisableEnv {
		flags = append(flags, "--disable-config-env")
	}
	if c.source.DisableFile {
		flags = append(flags, "--disable-config-file")
	}
	return flags
}

func (c *connection) hasCredentialFlags() bool {
	return c.given.APIKey != "" || c.apiKeyFile != "" || len(c.meta) > 0 || c.flags.Changed("tls") || c.tls != tlsFlags{}
}
