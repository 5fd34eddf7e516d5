package provider_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/activities/provider"
)

func TestRedirectKeepsTLSAsItIsAndTakesTheKeyAway(t *testing.T) {
	type env = map[string]string
	const key, ca = "TEMPORAL_API_KEY", "TEMPORAL_TLS_SERVER_CA_CERT_PATH"
	for name, c := range map[string]struct {
		own           env
		mayHaveMore   bool
		hasKey, hasCA bool
		removes       []string
	}{
		"plain":               {},
		"a key":               {own: env{key: "real"}, hasKey: true, hasCA: true},
		"a key and no TLS":    {own: env{key: "real", "TEMPORAL_TLS": "False"}, hasKey: true},
		"a Secret":            {mayHaveMore: true, hasKey: true, hasCA: true},
		"a profile":           {own: env{"TEMPORAL_PROFILE": "production"}, hasKey: true, hasCA: true},
		"a certificate":       {own: env{"TEMPORAL_TLS_SERVER_CA_CERT_DATA": "pem"}, hasCA: true, removes: []string{"TEMPORAL_TLS_SERVER_CA_CERT_DATA"}},
		"a token in a header": {own: env{"TEMPORAL_GRPC_META_AUTHORIZATION": "Bearer real"}, removes: []string{"TEMPORAL_GRPC_META_AUTHORIZATION"}},
	} {
		set, remove := provider.StandIn{Address: "127.0.0.1:1", Token: "T"}.Redirect(c.own, c.mayHaveMore, "/ca/stand-in.pem")
		require.Equal(t, []any{"127.0.0.1:1", c.hasKey, c.hasCA, c.removes}, []any{set["TEMPORAL_ADDRESS"], set[key] == "tenure-replay-T", set[ca] != "", remove}, name)
	}
}
