// Packaging builds a release: for each architecture a static binary, a container image,
// a tarball and a .deb, the last two with man pages and shell completions.
//
//	go run ./packaging [-o DIR] [-arch amd64,arm64]
//
// The same commit and Go toolchain give the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/ringtoll/ringtoll/packaging/image"
)

const module = "github.com/ringtoll/ringtoll"

var (
	outDir     = flag.String("o", "dist", "the `directory` to write to")
	archList   = flag.String("arch", "amd64,arm64", "the architectures to build")
	maintainer = flag.String("maintainer", "ringtoll maintainers <ringtoll@example.invalid>", "the .deb's Maintainer field")
	trimPath   = flag.Bool("trimpath", true, "keep this machine's paths out of the binary; false reuses the everyday build cache")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("packaging: ", err)
	}
}

func run() error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	}
	arches := strings.Split(*archList, ",")
	for _, arch := range arches {
		if arch != "amd64" && arch != "arm64" {
			return fmt.Errorf("cannot build for %q: choose from amd64 and arm64", arch)
		}
	}
	root, err := output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return err
	}
	src, err := describe(root)
	if err != nil {
		return fmt.Errorf("a release is built from a git clone: %w", err)
	}
	shared, err := sharedFiles(src)
	if err := errors.Join(err, os.MkdirAll(*outDir, 0o755)); err != nil {
		return err
	}
	var sums []byte
	for _, arch := range arches {
		artifacts, err := release(src, arch, shared)
		if err != nil {
			return err
		}
		for _, f := range artifacts {
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.data), f.path)
			if err := save(f); err != nil {
				return err
			}
		}
	}
	return save(file{"SHA256SUMS", 0o644, sums})
}

func release(src source, arch string, shared []file) ([]file, error) {
	binary, err := compile(src, arch)
	if err != nil {
		return nil, err
	}
	files := append([]file{{"bin/ringtoll", 0o755, binary}}, shared...)
	name := fmt.Sprintf("ringtoll_%s_linux_%s", src.version, arch)
	tarball, tarErr := archive(under(name, files), src.date)
	deb, debErr := debian(src, arch, under("./usr", files))
	licence, licenceErr := os.ReadFile(filepath.Join(src.dir, "LICENSE"))
	container, imageErr := image.Build(binary, licence, arch, src.version, src.date)
	return []file{
		{name, 0o755, binary},
		{name + ".oci.tar", 0o644, container},
		{name + ".tar.gz", 0o644, tarball},
		{fmt.Sprintf("ringtoll_%s_%s.deb", src.version, arch), 0o644, deb},
	}, errors.Join(tarErr, debErr, licenceErr, imageErr)
}

func compile(src source, arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "ringtoll-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "ringtoll")
	ldflags := fmt.Sprintf("-s -w -X %[1]s.release=%[2]s -X %[1]s.commit=%[3]s", module+"/internal/base/version", src.version, src.commit)
	cmd := exec.Command("go", "build", fmt.Sprint("-trimpath=", *trimPath), "-buildvcs=false", "-ldflags", ldflags, "-o", path, module+"/cmd/ringtoll")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	if _, err := output(cmd); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func save(f file) error {
	path := filepath.Join(*outDir, f.path)
	if err := renameio.WriteFile(path, f.data, f.mode); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(out)), err
}
