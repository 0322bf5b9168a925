package dataset

import (
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// A Selection is a job's options that choose its rows, as the user gave them, so
// that a verification can read the same rows again.
type Selection struct {
	Tables         []string          `json:"tables,omitempty"`
	AllTables      bool              `json:"all_tables,omitzero"`
	Schemas        []string          `json:"schemas,omitempty"`
	ExcludeTables  []string          `json:"exclude_tables,omitempty"`
	RowSecurity    bool              `json:"row_security,omitzero"`
	Queries        []Filter          `json:"queries,omitempty"`
	Filter         Filter            `json:"filter,omitzero"`
	Rules          []Filter          `json:"rules,omitempty"`
	ExcludeColumns []string          `json:"exclude_columns,omitempty"`
	Masks          map[string]string `json:"masks,omitempty"`
	AsText         []string          `json:"as_text,omitempty"`
	// Representation has one letter for each of the format's driver.Requirements.
	Representation string `json:"representation,omitzero"`
}

// A Filter is a named query, or the columns and condition of a table.
type Filter struct {
	Name    string   `json:"name,omitzero"`
	Columns []string `json:"columns,omitempty"`
	SQL     string   `json:"sql,omitzero"`
	Params  []Param  `json:"params,omitempty"`
}

const representationLetters = "tzsj"

func listRequirements(r *driver.Requirements) []*bool {
	return []*bool{&r.AcceptsTextEncoding, &r.NeedsSessionZone, &r.NeedsStaticTypes, &r.NestsJSON}
}

// SetRequirements sets Representation.
func (s *Selection) SetRequirements(requirements driver.Requirements) {
	for i, isSet := range listRequirements(&requirements) {
		if *isSet {
			s.Representation += representationLetters[i : i+1]
		}
	}
}

// GetRequirements parses Representation.
func (s *Selection) GetRequirements() (requirements driver.Requirements) {
	for i, isSet := range listRequirements(&requirements) {
		*isSet = strings.Contains(s.Representation, representationLetters[i:i+1])
	}
	return requirements
}
