// Package version reports the version of millrace that a program was built with.
package version

import (
	"runtime/debug"
	"sync"
)

const modulePath = "github.com/millrace/millrace"

// release is set by the linker flag -X.
var release string

// Get returns the version, or "(devel)" if the build does not record one.
func Get() string { return getVersion() }

var getVersion = sync.OnceValue(func() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})
