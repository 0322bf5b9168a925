// Poolcheck finds uses of pooled memory after its release.
//
// Usage:
//
//	go vet -vettool="$(command -v poolcheck)" ./...
//	poolcheck [-fix] ./...
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/millrace/millrace/poolcheck"
)

func main() { singlechecker.Main(poolcheck.Analyzer) }
