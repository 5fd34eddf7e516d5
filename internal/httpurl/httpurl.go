// Package httpurl deals with the HTTP URLs that an operator configures. Such a URL
// can hold a secret, so no error from here repeats it.
package httpurl

import (
	"errors"
	"fmt"
	"net/url"
)

// Check returns an error unless text is an HTTP or HTTPS URL with a host. The error
// names source: the flag, variable or option that text came from.
func Check(source, text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return fmt.Errorf("%s is not a URL: write it as http://HOST/PATH or https://HOST/PATH", source)
	}
	return nil
}

// Redact drops the URL from the error of an HTTP call. It returns any other error
// as it is.
func Redact(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
