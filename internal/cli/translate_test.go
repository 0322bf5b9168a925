package cli

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTranslateMessage(t *testing.T) {
	for message, expected := range map[string]string{
		`use Job.AsText "price".`:                 `use --as-text price.`,
		`Job.AsText "it's $(x)" or Job.Prune.`:    `--as-text 'it'\''s $(x)' or --prune.`,
		`Job.AsText "a,b"`:                        `--as-text '"a,b"'`,
		`run export.Recover "out/{table}.csv"`:    `run millrace recover 'out/{table}.csv'`,
		`a secret in Job.MaskKey`:                 `a secret in MILLRACE_MASK_KEY`,
		`files.Path.Name, SyncOptions.Lookback`:   `--output, --lookback`,
		`cannot write "a \" Job.Where": Job.Jobs`: `cannot write "a \" Job.Where": --jobs`,
		`out/Job.Where, Job.Wherever, 5" é`:       `out/Job.Where, Job.Wherever, 5" é`,
	} {
		if actual := translateMessage(message); actual != expected {
			t.Errorf("actual %s, expected %s", actual, expected)
		}
	}
}

// TestTranslations_CoverLibrary finds the Go names in the string literals of the packages that the command links.
func TestTranslations_CoverLibrary(t *testing.T) {
	// These are in errors that only a Go program can cause, or are not options.
	goOnlyNames := []string{"storage.Locker", "Object.Client", "Blob.Client", "Object.Endpoint"}
	goOnlyPackages := []string{"sqlrows", "structs", "exporttest", "storagetest", "testdata"}
	namePattern := regexp.MustCompile(
		`\b([a-z][a-z0-9]+\.)?[A-Za-z]{2,}\.[A-Z][A-Za-z]*[a-z][A-Za-z]*|\b(CSV|Object|Blob)\.[A-Z]+\b`)
	nameCount := 0
	err := filepath.WalkDir("../../export", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(goOnlyPackages, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		for _, literal := range listStringLiterals(t, path) {
			for _, name := range namePattern.FindAllString(literal, -1) {
				nameCount++
				if _, isKnown := findTranslation(name); !isKnown && !slices.Contains(goOnlyNames, name) {
					t.Errorf("%s: %s has no translation; add it to the fields of its option", path, name)
				}
			}
		}
		return nil
	})
	if err != nil || nameCount < 50 {
		t.Errorf("found %d names: %v", nameCount, err)
	}
}

func listStringLiterals(t *testing.T, path string) (literals []string) {
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
	for {
		switch _, kind, literal := s.Scan(); kind {
		case token.EOF:
			return literals
		case token.STRING:
			literals = append(literals, literal)
		}
	}
}

func TestOptions_Documented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/command.md")
	if err != nil {
		t.Fatal(err)
	}
	for o := range listOptions() {
		if !regexp.MustCompile("`--" + o.name + "[ `]").Match(manual) {
			t.Errorf("docs/command.md lacks --%s", o.name)
		}
	}
	for _, f := range formats {
		for name := range strings.FieldsSeq(f.options) {
			if findOption(name) == nil {
				t.Errorf("the format %s has the unknown option %s", f.name, name)
			}
		}
	}
}
