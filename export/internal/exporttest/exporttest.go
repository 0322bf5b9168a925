// Package exporttest has the helpers that the tests of several export packages share.
package exporttest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/export/storage/storagetest"
)

// AssertEqual reports the first line in which actual and expected differ.
func AssertEqual(t testing.TB, actual, expected string) {
	t.Helper()
	if actual == expected {
		return
	}
	actualLines := append(strings.SplitAfter(actual, "\n"), "<end>")
	expectedLines := append(strings.SplitAfter(expected, "\n"), "<end>")
	i := 0
	for actualLines[i] == expectedLines[i] {
		i++
	}
	t.Errorf("line %d:\n  actual %.600q\nexpected %.600q", i+1, actualLines[i], expectedLines[i])
}

// RequireError stops the test unless err is an *export.Error with the given class and code.
func RequireError(t testing.TB, err, class error, code export.Code) *export.Error {
	t.Helper()
	typed, ok := errors.AsType[*export.Error](err)
	if !ok || !errors.Is(typed.Class, class) || typed.Code != code {
		t.Fatalf("error = %#v (%[1]v), expected the class %q and the code %q", err, class, code)
	}
	return typed
}

// RequireFailure runs job, and passes its error to RequireError.
func RequireFailure(t testing.TB, job export.Job, class error, code export.Code) *export.Error {
	t.Helper()
	_, err := job.Run(t.Context(), new(Memory))
	return RequireError(t, err, class, code)
}

// SetStallTimeout shortens the watchdog's interval until the test ends.
func SetStallTimeout(t testing.TB, timeout time.Duration) {
	previous := driver.StallTimeout
	driver.StallTimeout = timeout
	t.Cleanup(func() { driver.StallTimeout = previous })
}

// CollectNotices makes job append its notices to the result, one to a line.
func CollectNotices(job *export.Job) *strings.Builder {
	notices := new(strings.Builder)
	job.Notice = func(notice string) { notices.WriteString(notice + "\n") }
	return notices
}

// WriterFunc adapts a function to io.Writer.
type WriterFunc func(p []byte) (int, error)

func (f WriterFunc) Write(p []byte) (int, error) { return f(p) }

// Memory is a destination that keeps the files of one run in memory.
type Memory struct {
	// Name is the output's pattern. By default it is "output", or "{table}" for several tables or split files.
	Name string
	// OnBegin, if set, is called after the snapshot is taken and before any row is read.
	OnBegin func()

	Store   storagetest.MemoryStore
	Options storage.Options
}

const manifestName = "manifest.json"

// Open implements export.Destination.
func (m *Memory) Open(_ context.Context, options storage.Options) (storage.Location, error) {
	m.Options = options
	if m.OnBegin != nil {
		onBegin := sync.OnceFunc(m.OnBegin)
		m.Store.BeforeOperation = func(operation, _ string) error {
			if operation == "Stage" {
				onBegin()
			}
			return nil
		}
	}
	name := "output"
	if options.CreateDirectories {
		name = "{table}"
	}
	return storage.Location{Store: &m.Store, Name: cmp.Or(m.Name, name), Manifest: manifestName}, nil
}

// getManifest returns an empty manifest if nothing was committed.
func (m *Memory) getManifest() (manifest dataset.Manifest) {
	_ = json.Unmarshal([]byte(m.Store.GetFiles()[manifestName]), &manifest)
	return manifest
}

// GetTables returns the names of the committed tables, in order.
func (m *Memory) GetTables() (tables []export.TableName) {
	for _, table := range m.getManifest().Tables {
		tables = append(tables, table.GetName())
	}
	return tables
}

// GetFiles returns the committed data files, in order.
func (m *Memory) GetFiles() (files []*bytes.Buffer) {
	contents := m.Store.GetFiles()
	for _, file := range m.getManifest().Files {
		files = append(files, bytes.NewBufferString(contents[file.Path]))
	}
	return files
}

// String returns each file, preceded by a line with its table's name.
func (m *Memory) String() string {
	var text strings.Builder
	contents := m.Store.GetFiles()
	for _, file := range m.getManifest().Files {
		text.WriteString("# " + file.GetTableName().String() + "\n" + contents[file.Path])
	}
	return text.String()
}

// RequireNoError stops the test if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// AssertContains reports each of substrings that is not in text.
func AssertContains(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%q is not in %q", substring, text)
		}
	}
}
