package httpurl_test

import (
	"io"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/httpurl"
)

func TestCheckNamesTheSourceAndNotTheURL(t *testing.T) {
	for _, text := range []string{"http://example.com", "https://user:secret@example.com:8443/hook"} {
		require.NoError(t, httpurl.Check("--webhook-url", text), text)
	}
	for _, text := range []string{"", "example.com/secret", "ftp://example.com/secret", "http://:80/secret", "http://example.com/%secret"} {
		require.EqualError(t, httpurl.Check("--webhook-url", text), "--webhook-url is not a URL: write it as http://HOST/PATH or https://HOST/PATH", text)
	}
}

func TestRedactLeavesTheCause(t *testing.T) {
	require.Same(t, io.EOF, httpurl.Redact(&url.Error{Op: "Post", URL: "https://example.com/secret", Err: io.EOF}))
	require.Same(t, io.EOF, httpurl.Redact(io.EOF))
}
