// Package image wraps the static binary in a container image, without a daemon or a base image.
package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

type object = map[string]any

const mediaType = "application/vnd.oci.image."

// Tag spells a version as a registry accepts it.
func Tag(version string) string { return strings.NewReplacer("+", "-", "~", "-").Replace(version) }

// Build returns a tar file that is both an OCI image layout and what `docker load` reads. The
// image holds /ringtoll and /LICENSE.
func Build(binary, licence []byte, arch, version string, date time.Time) ([]byte, error) {
	var errs []error
	keep := func(data []byte, err error) []byte {
		errs = append(errs, err)
		return data
	}
	files := map[string][]byte{"oci-layout": []byte(`{"imageLayoutVersion":"1.0.0"}`)}
	blob := func(kind string, data []byte) object {
		files[pathOf(data)] = data
		return object{"mediaType": mediaType + kind, "digest": digestOf(data), "size": len(data)}
	}

	root := keep(tarOf(map[string][]byte{program: binary, "LICENSE": licence}, date))
	layer := keep(compress(root))
	config := keep(json.Marshal(object{
		"architecture": arch, "os": "linux", "created": date.UTC(),
		"rootfs": object{"type": "layers", "diff_ids": []string{digestOf(root)}},
		"config": object{
			"Entrypoint": []string{"/" + program},
			"Labels":     object{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	}))
	manifest := blob("manifest.v1+json", keep(json.Marshal(object{
		"schemaVersion": 2, "mediaType": mediaType + "manifest.v1+json",
		"config": blob("config.v1+json", config), "layers": []object{blob("layer.v1.tar+gzip", layer)},
	})))
	name := program + ":" + Tag(version)
	manifest["platform"] = object{"architecture": arch, "os": "linux"}
	manifest["annotations"] = object{"org.opencontainers.image.ref.name": Tag(version), "io.containerd.image.name": "docker.io/library/" + name}
	files["index.json"] = keep(json.Marshal(object{"schemaVersion": 2, "mediaType": mediaType + "index.v1+json", "manifests": []object{manifest}}))
	files["manifest.json"] = keep(json.Marshal([]object{{"Config": pathOf(config), "RepoTags": []string{name}, "Layers": []string{pathOf(layer)}}}))
	whole := keep(tarOf(files, date))
	return whole, errors.Join(errs...)
}

const program = "ringtoll"

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
func pathOf(data []byte) string   { return fmt.Sprintf("blobs/sha256/%x", sha256.Sum256(data)) }

func compress(data []byte) ([]byte, error) {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err := z.Write(data)
	err = errors.Join(err, z.Close())
	return b.Bytes(), err
}

func tarOf(files map[string][]byte, date time.Time) ([]byte, error) {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: path, Mode: 0o644, Size: int64(len(files[path])), ModTime: date}
		if path == program {
			header.Mode = 0o755
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(files[path]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return b.Bytes(), err
}
