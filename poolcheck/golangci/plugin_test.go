package golangci_test

import (
	"strings"
	"testing"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis/analysistest"

	_ "github.com/millrace/millrace/poolcheck/golangci"
)

func loadPlugin(t *testing.T, settings any) (register.LinterPlugin, error) {
	t.Helper()
	newPlugin, err := register.GetPlugin("poolcheck")
	if err != nil {
		t.Fatal(err)
	}
	return newPlugin(settings)
}

func TestPlugin_ReportsUseAfterRelease(t *testing.T) {
	plugin, err := loadPlugin(t, nil)
	if err != nil {
		t.Fatal(err)
	}
	if actual := plugin.GetLoadMode(); actual != register.LoadModeTypesInfo {
		t.Errorf("load mode is %q, expected %q", actual, register.LoadModeTypesInfo)
	}
	analyzers, err := plugin.BuildAnalyzers()
	if err != nil || len(analyzers) != 1 {
		t.Fatalf("BuildAnalyzers returned %v, %v; expected one analyzer", analyzers, err)
	}
	directory, cleanup, err := analysistest.WriteFiles(map[string]string{"shop/shop.go": `package shop
type BytePool interface { Get() []byte; Put([]byte) }
func Receipt(pool BytePool) []byte {
	b := pool.Get()
	defer pool.Put(b)
	return b // want "returned, but the deferred pool.Put"
}
`})
	if err != nil {
		t.Fatal(err)
	}
	defer cleanup()
	analysistest.Run(t, directory, analyzers[0], "shop")
}

func TestPlugin_UnknownSetting(t *testing.T) {
	_, err := loadPlugin(t, map[string]any{"strict": true})
	if err == nil || !strings.Contains(err.Error(), `"strict"`) {
		t.Errorf(`error is %v, expected one that names "strict"`, err)
	}
}
