// Command emptybase runs ko with a base image that holds only /tmp, which it serves on loopback
// meanwhile. ko cannot build without a base, and tests may not pull one from elsewhere.
//
//	emptybase ko build ./cmd/tenure
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"log"
	"os"
	"os/exec"

	"github.com/tenure/tenure/internal/testing/testcluster/registry"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(command []string) error {
	if len(command) == 0 {
		return errors.New("usage: emptybase COMMAND [ARGUMENT...]")
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := errors.Join(archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}), archive.Close()); err != nil {
		return err
	}
	images := registry.Start()
	defer images.Close()
	base, _ := images.Push("empty", files.Bytes())

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KO_DEFAULTBASEIMAGE="+base), os.Stdout, os.Stderr
	return cmd.Run()
}
