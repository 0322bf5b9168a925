package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// A resolution is the tables that a request selects.
type resolution struct {
	references []tableReference
	// schemas are those that AllTables searched, or nil for all.
	schemas []string
	notices []string
}

func isPattern(input string) bool {
	pattern, err := driver.ParseTablePattern(input, `"`, driver.KeepCase)
	return err == nil && pattern.HasWildcard
}

func hasPattern(inputs []string) bool { return slices.ContainsFunc(inputs, isPattern) }

// listCandidates returns the names that input may refer to, each as its components:
// first by SQL's rule, then with any of the components in the case as written.
func listCandidates(input string, maxComponents int) ([][]string, error) {
	folded, err := driver.SplitName(input, `"`, driver.FoldASCII)
	if err != nil {
		return nil, err
	}
	if len(folded) > maxComponents {
		return nil, driver.NewUsageError("", "the name %s has too many dots", input).
			WithHint("put a name that contains a dot in double quotes")
	}
	asWritten, _ := driver.SplitName(input, `"`, driver.KeepCase)
	candidates := [][]string{folded}
	// The database's name, if there is one, must be exact, because to_regclass fails for any other.
	for i := len(folded) - 1; i >= max(0, len(folded)-2); i-- {
		if asWritten[i] == folded[i] {
			continue
		}
		for _, candidate := range candidates {
			variant := slices.Clone(candidate)
			variant[i] = asWritten[i]
			candidates = append(candidates, variant)
		}
	}
	return candidates, nil
}

// listTableCandidates is listCandidates for a table, with each name quoted.
func listTableCandidates(input string) (quotedNames []string, err error) {
	candidates, err := listCandidates(input, 3)
	for _, components := range candidates {
		for i := range components {
			components[i] = quoteIdentifier(components[i])
		}
		quotedNames = append(quotedNames, strings.Join(components, "."))
	}
	return quotedNames, err
}

// A resolver finds the tables of a request.
type resolver struct {
	resolution
	request *driver.Request
	leader  *connection
	catalog *catalog
	// excluded has the relations that ExcludeTables matches, and their partitions and chunks.
	excluded relationSet
}

// needsCatalog reports whether the request must be resolved against a list of all relations.
func needsCatalog(request *driver.Request) bool {
	return request.AllTables || len(request.ExcludeTables) > 0 || hasPattern(request.Tables)
}

// resolveWithoutServer returns nil unless the request has only names with one candidate.
func resolveWithoutServer(request *driver.Request) *resolution {
	if needsCatalog(request) {
		return nil
	}
	resolved := new(resolution)
	for _, input := range request.Tables {
		candidates, err := listTableCandidates(input)
		if err != nil || len(candidates) > 1 {
			return nil
		}
		resolved.references = append(resolved.references, tableReference{quotedName: candidates[0]})
	}
	return resolved
}

// resolveTables finds the request's tables in the leader's snapshot, and locks none.
func resolveTables(ctx context.Context, leader *connection, request *driver.Request) (*resolution, error) {
	r := &resolver{request: request, leader: leader, excluded: relationSet{}}
	named, err := r.resolveNames(ctx)
	if err != nil || !needsCatalog(request) {
		for _, reference := range named {
			r.references = append(r.references, tableReference{quotedName: reference.quotedName})
		}
		return &r.resolution, err
	}
	if err := r.resolveSchemas(ctx); err != nil {
		return nil, err
	}
	if err := r.loadCatalog(ctx, named); err != nil {
		return nil, err
	}
	if err := r.findExcluded(); err != nil {
		return nil, err
	}
	if request.AllTables {
		r.selectAllTables()
	} else if err := r.selectNamedTables(named); err != nil {
		return nil, err
	}
	r.reportIneffectiveExclusions()
	return &r.resolution, nil
}

// resolveNames returns one reference for each of Request.Tables, which is empty for a pattern.
func (r *resolver) resolveNames(ctx context.Context) ([]tableReference, error) {
	const findFirstCandidate = `SELECT name, pg_catalog.to_regclass(name)::oid
		FROM pg_catalog.unnest($1::text[]) name WHERE pg_catalog.to_regclass(name) IS NOT NULL LIMIT 1`
	references := make([]tableReference, len(r.request.Tables))
	var statements []statement
	var indexes []int
	for i, input := range r.request.Tables {
		if isPattern(input) {
			continue
		}
		candidates, err := listTableCandidates(input)
		if err != nil {
			return nil, withOption(err, "Job.Tables")
		}
		statements = append(statements, newStatement(findFirstCandidate, formatTextArray(candidates)))
		indexes = append(indexes, i)
	}
	results, err := r.leader.run(ctx, statements...)
	for i, result := range results {
		if len(result.Rows) == 0 {
			return nil, newNotFoundError("Job.Tables", "relation %q does not exist", r.request.Tables[indexes[i]]).
				WithHint("check the name and its schema")
		}
		row := result.Rows[0]
		references[indexes[i]] = tableReference{quotedName: string(row[0]), expectedOID: string(row[1])}
	}
	return references, err
}

func newNotFoundError(option, format string, args ...any) *driver.Error {
	return withOption(driver.NewSourceError(driver.CodeNotFound, format, args...), option)
}

func withOption(err error, option string) *driver.Error {
	typed := *driver.ToError(driver.ErrUsage, err)
	typed.Option = cmp.Or(typed.Option, option)
	return &typed
}

func (r *resolver) resolveSchemas(ctx context.Context) error {
	const findFirstCandidate = `SELECT name FROM pg_catalog.unnest($1::text[]) WITH ORDINALITY AS candidate(name, n)
		JOIN pg_catalog.pg_namespace ON nspname = name ORDER BY n`
	var statements []statement
	for _, input := range r.request.Schemas {
		candidates, err := listCandidates(input, 1)
		if err != nil {
			return withOption(err, "Job.Schemas")
		}
		statements = append(statements, newStatement(findFirstCandidate, formatTextArray(slices.Concat(candidates...))))
	}
	results, err := r.leader.run(ctx, statements...)
	for i, result := range results {
		if len(result.Rows) == 0 {
			return newNotFoundError("Job.Schemas", "schema %q does not exist", r.request.Schemas[i])
		}
		r.schemas = append(r.schemas, string(result.Rows[0][0]))
	}
	return err
}

func (r *resolver) loadCatalog(ctx context.Context, named []tableReference) (err error) {
	var oids []string
	for _, reference := range named {
		if reference.expectedOID != "" {
			oids = append(oids, reference.expectedOID)
		}
	}
	r.catalog, err = loadCatalog(ctx, r.leader, r.schemas, oids)
	return err
}

func (r *resolver) findExcluded() error {
	for _, input := range r.request.ExcludeTables {
		matches, err := r.catalog.findRelations(input, false)
		if err != nil {
			return withOption(err, "Job.ExcludeTables")
		}
		for _, match := range matches {
			r.excluded[match] = true
			for _, descendant := range match.listDescendants() {
				r.excluded[descendant] = r.excluded[descendant] || descendant.isPartition || descendant.isChunk()
			}
		}
	}
	return nil
}

// reportIneffectiveExclusions adds a notice for each pattern that excludes less than it appears to.
func (r *resolver) reportIneffectiveExclusions() {
	for _, input := range r.request.ExcludeTables {
		matches, _ := r.catalog.findRelations(input, true)
		var missed []string
		for _, match := range matches {
			isMatch := func(reference tableReference) bool {
				return reference.expectedOID == match.oid || slices.Contains(reference.keptDescendants, match)
			}
			if !r.excluded[match] && slices.ContainsFunc(r.references, isMatch) {
				missed = append(missed, match.name.String())
			}
		}
		if len(matches) == 0 {
			r.addNotice("Job.ExcludeTables %q matches no table", input)
		} else if len(missed) > 0 {
			r.addNotice("Job.ExcludeTables %q does not exclude %s, outside the search path; for all schemas, write %q",
				input, driver.SummarizeNames(missed), "*."+input)
		}
	}
}

func (r *resolver) addNotice(format string, args ...any) {
	r.notices = append(r.notices, fmt.Sprintf(format, args...))
}

func (r *resolver) selectAllTables() {
	var candidates, others []*catalogRelation
	candidateSet := relationSet{}
	for _, relation := range r.catalog.relations {
		isInScope := relation.isUserSchema && len(r.schemas) == 0 || slices.Contains(r.schemas, relation.name.Schema)
		// Without Schemas every hypertable is a candidate, and returns the rows of its compressed chunks.
		isDuplicate := len(r.schemas) == 0 && r.catalog.hasHypertables && relation.isCompressedChunk()
		switch {
		case !isInScope || isDuplicate || r.excluded[relation] || relation.kind == kindView:
		case relation.isTable():
			candidates, candidateSet[relation] = append(candidates, relation), true
		default:
			others = append(others, relation)
		}
	}
	r.addReferences(candidates, nil)
	var skipped []string
	for _, relation := range others {
		if !relation.hasAncestorIn(candidateSet) {
			skipped = append(skipped, relation.name.String())
		}
	}
	if len(skipped) > 0 {
		r.addNotice("Job.AllTables omits materialized views and foreign tables: %s", driver.SummarizeNames(skipped))
	}
}

func (r *resolver) selectNamedTables(named []tableReference) error {
	var candidates []*catalogRelation
	isCandidate, isNamed := relationSet{}, relationSet{}
	for i, input := range r.request.Tables {
		matches, err := r.findNamedTables(input, named[i], isNamed)
		if err != nil {
			return err
		}
		for _, match := range matches {
			if !isCandidate[match] && !r.excluded[match] {
				candidates, isCandidate[match] = append(candidates, match), true
			}
		}
	}
	r.addReferences(candidates, isNamed)
	return nil
}

// findNamedTables returns the relations for one of Request.Tables. If it is a plain name, it is added to isNamed.
func (r *resolver) findNamedTables(
	input string, named tableReference, isNamed relationSet,
) ([]*catalogRelation, error) {
	if named.expectedOID == "" {
		matches, err := r.catalog.findRelations(input, false)
		if err == nil && len(matches) == 0 {
			err = newNotFoundError("Job.Tables", "Job.Tables %q matches no table", input).
				WithHint("a pattern without a schema matches only along the search path")
		}
		return matches, err
	}
	relation := r.catalog.byOID[named.expectedOID]
	if relation == nil { // it is newer than the snapshot, or of a kind such as a sequence
		r.references = append(r.references, named)
		return nil, nil
	}
	if isNamed[relation] {
		return nil, newDuplicateTableError(relation.name)
	}
	isNamed[relation] = true
	return []*catalogRelation{relation}, nil
}

func newDuplicateTableError(name driver.TableName) error {
	return driver.NewUsageError("Job.Tables", "Job.Tables has the table %s twice", name)
}

// addReferences selects among candidates so that each row is exported once. The
// exception is a relation in isNamed, which is exported with all its descendants.
func (r *resolver) addReferences(candidates []*catalogRelation, isNamed relationSet) {
	candidateSet, exported := relationSet{}, relationSet{}
	for _, candidate := range candidates {
		candidateSet[candidate] = true
	}
	for _, candidate := range candidates {
		isPart := (candidate.isPartition || candidate.isChunk()) && candidate.hasAncestorIn(candidateSet)
		isInNamed := candidate.hasAncestorIn(isNamed) && !candidate.hasAncestorIn(r.excluded)
		exported[candidate] = isNamed[candidate] || !isPart && !isInNamed
	}
	var included []string
	for _, candidate := range candidates {
		if !exported[candidate] {
			continue
		}
		excluded := findDescendantsIn(candidate, r.excluded)
		if isNamed[candidate] || candidate.kind != kindTable || candidate.isHypertable {
			r.references = append(r.references, candidate.newReference(nil, excluded))
			continue
		}
		reference := candidate.newReference(findDescendantsIn(candidate, exported), excluded)
		for _, descendant := range reference.keptDescendants {
			included = append(included, fmt.Sprintf("%s in %s", descendant.name, candidate.name))
		}
		r.references = append(r.references, reference)
	}
	if len(included) > 0 {
		slices.Sort(included)
		r.addNotice("children that are not exported themselves are included in their parents, "+
			"with the parents' columns: %s", driver.SummarizeNames(included))
	}
}

// findDescendantsIn returns the descendants of root that are in set, and all their descendants.
func findDescendantsIn(root *catalogRelation, set relationSet) relationSet {
	found := relationSet{}
	for _, descendant := range root.listDescendants() {
		if set[descendant] && !found[descendant] {
			found[descendant] = true
			for _, below := range descendant.listDescendants() {
				found[below] = true
			}
		}
	}
	return found
}
