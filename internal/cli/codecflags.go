package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	"golang.org/x/net/http/httpguts"
)

const codecAdvice = "Check that it runs, and check --codec-endpoint, --codec-auth and --codec-header."

type codecFlags struct {
	given   envconfig.ClientConfigCodec
	headers []string
}

func (f *codecFlags) addFlags(to *pflag.FlagSet) {
	to.StringVar(&f.given.Endpoint, "codec-endpoint", "", "`URL` of a codec server, through which all payloads pass")
	to.StringVar(&f.given.Auth, "codec-auth", "", "`value` of the Authorization header for the codec server")
	to.StringArrayVar(&f.headers, "codec-header", nil, "header for the codec server as `KEY=VALUE`; may repeat")
}

func (f *codecFlags) isSet() bool {
	return f.given != envconfig.ClientConfigCodec{} || len(f.headers) > 0
}

// over lays the flags over the profile's codec. It returns nil if there is none.
func (f *codecFlags) over(base *envconfig.ClientConfigCodec) (*envconfig.ClientConfigCodec, error) {
	base = cmp.Or(base, &envconfig.ClientConfigCodec{})
	merged := &envconfig.ClientConfigCodec{Endpoint: cmp.Or(f.given.Endpoint, base.Endpoint), Auth: cmp.Or(f.given.Auth, base.Auth)}
	switch {
	case merged.Endpoint != "":
		return merged, nil
	case f.isSet():
		return nil, badCall("--codec-auth and --codec-header need --codec-endpoint: without it nothing would be encrypted")
	default:
		return nil, nil
	}
}

func codecEndpoint(profile envconfig.ClientConfigProfile) string {
	if profile.Codec == nil {
		return ""
	}
	return profile.Codec.Endpoint
}

// newCodec returns nil if the connection has no codec.
func (c *connection) newCodec(from *credentials) (*remoteCodec, error) {
	if c.profile.Codec == nil {
		return nil, nil
	}
	codec := &remoteCodec{
		endpoint:  strings.TrimSuffix(strings.ReplaceAll(c.profile.Codec.Endpoint, "{namespace}", url.PathEscape(c.namespace())), "/"),
		namespace: c.namespace(),
		headers:   http.Header{},
		auth:      func() string { return from.current().profile.Codec.Auth },
	}
	for _, pair := range c.codec.headers {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, badCall("--codec-header takes KEY=VALUE, as HTTP allows them")
		}
		codec.headers.Add(name, value)
	}
	return codec, checkURL(codec.endpoint, "the codec endpoint")
}

// explainCodec words an error that is about the codec, and returns nil for any other.
func explainCodec(err error) *exitError {
	switch {
	case grpcCode(err) == codecFailure && strings.Contains(err.Error(), codecFails):
		return &exitError{exitNoAnswer, fmt.Sprintf("%v\n%s\nTo see whether a command landed: tenure history NAME", err, codecAdvice)}
	case errors.Is(err, converter.ErrEncodingIsNotSupported):
		return &exitError{exitBadCall, fmt.Sprintf("the control plane's answer cannot be read (%v)\nName its codec with --codec-endpoint. A command may have been applied anyway: see 'tenure history'.", err)}
	default:
		return nil
	}
}
