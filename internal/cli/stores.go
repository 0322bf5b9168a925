package cli

import (
	"slices"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/azure"
	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/gcs"
	"github.com/millrace/millrace/export/s3"
)

// A store is a URL scheme of --output.
type store struct {
	scheme         string
	newDestination func(url, manifestURL string) export.Destination
}

var stores = []store{
	{"s3", func(url, manifest string) export.Destination { return s3.Object{URL: url, Manifest: manifest} }},
	{"gs", func(url, manifest string) export.Destination { return gcs.Object{URL: url, Manifest: manifest} }},
	{"az", func(url, manifest string) export.Destination { return azure.Blob{URL: url, Manifest: manifest} }},
}

func findStore(scheme string) (store, bool) {
	index := slices.IndexFunc(stores, func(s store) bool { return s.scheme == scheme })
	if index < 0 {
		return store{}, false
	}
	return stores[index], true
}

func listStorePrefixes() (prefixes []string) {
	for _, s := range stores {
		prefixes = append(prefixes, s.scheme+"://")
	}
	return prefixes
}

// newDestination returns the destination for a path or URL. manifest may be "".
func newDestination(output, manifest string) (export.Destination, error) {
	scheme, _ := cutScheme(output)
	manifestScheme, _ := cutScheme(manifest)
	s, isSupported := findStore(scheme)
	switch {
	case scheme != "" && !isSupported:
		return nil, newUsageError("unsupported output scheme %s://; use a path, or %s",
			scheme, joinWords(listStorePrefixes(), "or"))
	case manifest != "" && manifestScheme != scheme:
		return nil, newUsageError("--manifest and --output must both be local paths, or both be in one bucket")
	case isSupported:
		return s.newDestination(output, manifest), nil
	}
	return files.Path{Name: resolveStdout(output), Manifest: resolveStdout(manifest)}, nil
}

func resolveStdout(name string) string {
	if name == "-" {
		return files.Stdout
	}
	return name
}
