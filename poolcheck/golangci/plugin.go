// Package golangci registers poolcheck as a golangci-lint module plugin. Name
// this package as the plugin's import in .custom-gcl.yml; it has no other API.
package golangci

import (
	"fmt"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	"github.com/millrace/millrace/poolcheck"
)

// golangci-lint loads a module plugin with a blank import.
func init() { register.Plugin(poolcheck.Analyzer.Name, newPlugin) }

type plugin struct{}

// newPlugin rejects any setting, so that a misplaced option is not silently ignored.
func newPlugin(settings any) (register.LinterPlugin, error) {
	if _, err := register.DecodeSettings[struct{}](settings); err != nil {
		return nil, fmt.Errorf("poolcheck has no settings: %w", err)
	}
	return plugin{}, nil
}

func (plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	return []*analysis.Analyzer{poolcheck.Analyzer}, nil
}

func (plugin) GetLoadMode() string { return register.LoadModeTypesInfo }
