package provider

import (
	"context"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"
)

// Replayer is a runner that can start an extra worker of a version, which talks to a [StandIn] in place of Temporal.
// Tenure replays the histories of open workflows on it. Without that, a rollout goes on and says that they were not checked.
type Replayer interface {
	// StandInHost returns the address of this host at which an extra worker can reach it.
	StandInHost(ctx context.Context) (netip.Addr, error)
	// StartExtra starts one worker like those that the version, or its pool, has now. Observe does not
	// count it, and nothing sends it requests. It ends by itself if the control plane dies.
	StartExtra(ctx context.Context, v Version, to StandIn) (ExtraWorker, error)
	// RemoveExtras removes those of the version's owner and place that were started with a lower serial.
	RemoveExtras(ctx context.Context, v Version) error
}

// ExtraWorker is a worker that a [Replayer] has started. It is safe for concurrent use.
type ExtraWorker interface {
	// IsAt reports whether a connection from that address is certain to be its own.
	IsAt(ctx context.Context, peer netip.AddrPort) bool
	// Problem says why it does not run, if that is known, and whether it has ended for good.
	// It quotes the worker's output only if asked to.
	Problem(ctx context.Context, withOutput bool) (problem string, hasEnded bool)
	// Stop has it shut down gracefully, and need not wait for that.
	Stop(ctx context.Context) error
}

// StandIn is where an extra worker connects to.
type StandIn struct {
	Address string
	// Certificate is in PEM, and is for ServerName and for the host of Address. The stand-in speaks TLS to a worker that does.
	Certificate []byte
	ServerName  string
	// Token gets histories for whoever shows it. Clear it if others can read the worker's settings.
	Token string
	// Lifetime is the longest that the worker can be of use.
	Lifetime time.Duration
}

// TokenHeader is the gRPC header in which a worker that has no API key shows [StandIn.Token].
const TokenHeader = "tenure-replay"

// These are the variables that Temporal's SDKs read their connection from.
const (
	apiKeyVariable = "TEMPORAL_API_KEY"
	tlsVariable    = "TEMPORAL_TLS"
	headerPrefix   = "TEMPORAL_GRPC_META_"
)

// Redirect says how a worker's environment must change for it to connect to the stand-in, with TLS if it had that, and without
// its API key. own has the variables that it is known to have, with any text for a value that is not known. mayHaveMore is true
// if it may get a key from elsewhere. certificateFile is where it finds the certificate, alone in a folder.
func (s StandIn) Redirect(own map[string]string, mayHaveMore bool, certificateFile string) (set map[string]string, remove []string) {
	set = map[string]string{"TEMPORAL_ADDRESS": s.Address}
	if s.Token != "" {
		set[headerPrefix+"TENURE_REPLAY"] = s.Token
	}
	mayHaveMore = mayHaveMore || own["TEMPORAL_CONFIG_FILE"] != "" || own["TEMPORAL_PROFILE"] != ""
	usesTLS := mayHaveMore || own[apiKeyVariable] != ""
	if usesTLS {
		set[apiKeyVariable] = "tenure-replay-" + s.Token
	}
	if mayHaveMore {
		// An empty value takes the header away.
		set[headerPrefix+"AUTHORIZATION"] = ""
	}
	for name := range own {
		usesTLS = usesTLS || strings.HasPrefix(name, tlsVariable)
		if strings.HasPrefix(name, headerPrefix) || name == "TEMPORAL_TLS_SERVER_CA_CERT_DATA" || name == "TEMPORAL_CLIENT_AUTHORITY" {
			remove = append(remove, name)
		}
	}
	// To the SDKs, any of these variables turns TLS on.
	if usesTLS && !slices.Contains([]string{"false", "0"}, strings.ToLower(own[tlsVariable])) {
		set["TEMPORAL_TLS_SERVER_CA_CERT_PATH"], set["TEMPORAL_TLS_SERVER_NAME"] = certificateFile, s.ServerName
		if own["SSL_CERT_DIR"] == "" {
			// This is for a worker that sets TLS up by hand, and trusts the system's roots.
			set["SSL_CERT_DIR"] = path.Dir(certificateFile)
		}
	}
	slices.Sort(remove)
	return set, remove
}
