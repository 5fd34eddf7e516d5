package secrets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
)

// maxBytes is half of what Linux allows one environment variable.
const maxBytes = 64 << 10

// Dir is the one folder that secrets come from, or empty if there is none. No
// name and no link leads out of it.
type Dir string

// Check says, with no I/O, why the secret could never be read.
func (d Dir) Check(name string) error {
	if err := protocol.CheckSecretName(name); err != nil {
		return err
	}
	if d == "" {
		return fmt.Errorf("secret %q cannot be read, since the control plane has no secrets folder for this namespace: have the operator name one with --secrets-dir", name)
	}
	return nil
}

// Read returns a secret without its last line break, and the file that it was
// in. An error that only a person can mend is [provider.Permanent].
func (d Dir) Read(name string) (string, fs.FileInfo, error) {
	if err := d.Check(name); err != nil {
		return "", nil, provider.Permanent(err)
	}
	value, info, err := d.read(name)
	path := filepath.Join(string(d), name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, provider.Permanent(fmt.Errorf("secret %q does not exist: create the file %q", name, path))
	}
	if err == nil {
		return value, info, nil
	}
	err = errchain.WithoutPath(err)
	err = fmt.Errorf("secret %q cannot be used: %w", path, err)
	if errno, ok := errors.AsType[syscall.Errno](err); ok && (errno.Temporary() || errno == syscall.EIO || errno == syscall.ENOMEM) {
		return "", nil, err
	}
	return "", nil, provider.Permanent(err)
}

func (d Dir) read(name string) (string, fs.FileInfo, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = root.Close() }()
	// Without O_NONBLOCK, to open a named pipe would hang.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", nil, err
	}
	if !info.Mode().IsRegular() {
		return "", nil, errors.New("it is not a file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return "", nil, err
	}
	// A byte order mark is an editor's, and no part of the secret. Other bytes stay as they are.
	if len(data) <= maxBytes && (bytes.HasPrefix(data, []byte("\ufeff")) || slices.Contains(data, 0)) {
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return "", nil, err
		}
	}
	if len(data) > maxBytes || slices.Contains(data, 0) {
		return "", nil, fmt.Errorf("a secret has at most %d KiB and no NUL byte", maxBytes>>10)
	}
	value, cut := strings.CutSuffix(string(data), "\n")
	if cut {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, info, nil
}

// All returns every secret that can be read and is long enough to be one, for
// text from somebody who may have been given any of them.
func (d Dir) All() Values {
	var all Values
	// Without a folder there is no secret to hide.
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if value, _, err := d.Read(entry.Name()); err == nil && len(value) >= minFragment {
			all = append(all, value)
		}
	}
	return all
}

// Text returns what a text stands for. If that is a secret, it adds it to read.
func (d Dir) Text(text api.Text, read *Values) (string, error) {
	if text.Secret == "" {
		return text.Literal, nil
	}
	value, _, err := d.Read(text.Secret)
	if err == nil {
		*read = append(*read, value)
	}
	return value, err
}

// JSON returns a JSON value with a string in the place of each {"secret": NAME},
// and adds those strings to read.
func (d Dir) JSON(value json.RawMessage, read *Values) (json.RawMessage, error) {
	return replace(value, func(name string) (string, error) { return d.Text(api.Text{Secret: name}, read) })
}

// CheckJSON is [Dir.Check] for each secret that a JSON value names.
func (d Dir) CheckJSON(value json.RawMessage) error {
	_, err := replace(value, func(name string) (string, error) { return "", d.Check(name) })
	return err
}

func replace(value json.RawMessage, secret func(name string) (string, error)) (json.RawMessage, error) {
	var err error
	switch text := bytes.TrimSpace(value); {
	case bytes.HasPrefix(text, []byte("[")):
		var list []json.RawMessage
		if err = json.Unmarshal(text, &list); err != nil {
			return nil, err
		}
		for i := range list {
			if list[i], err = replace(list[i], secret); err != nil {
				return nil, err
			}
		}
		return json.Marshal(list)
	case bytes.HasPrefix(text, []byte("{")):
		var object map[string]json.RawMessage
		if err = json.Unmarshal(text, &object); err != nil {
			return nil, err
		}
		var name string
		if len(object) == 1 && json.Unmarshal(object["secret"], &name) == nil && name != "" {
			content, err := secret(name)
			if err != nil {
				return nil, err
			}
			return json.Marshal(content)
		}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if object[key], err = replace(object[key], secret); err != nil {
				return nil, err
			}
		}
		return json.Marshal(object)
	}
	return value, nil
}
