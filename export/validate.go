package export

import (
	"cmp"
	sqldriver "database/sql/driver"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
)

// minMaskKeySize keeps a key from being guessed together with a masked value.
const minMaskKeySize = 16

// A job is a Job with its defaults filled in, during one call of a method.
type job struct {
	Job
	started time.Time
	// notify is Notice, made safe for concurrent use.
	notify  func(string)
	queries []driver.Query
	// filter is the selection of Columns, Where and Params, with the names as written.
	filter      driver.Selection
	ruleFilters []driver.Selection // of Rules
	// isMultiTable is set if the job can select several tables, however many exist.
	isMultiTable bool
	// cursors and getCursorBound are set for a sync. column is "" for a table without a cursor.
	cursors        []string
	getCursorBound func(table TableName, column string) (*driver.CursorBound, error)
}

func newJob(options Job) *job {
	j := &job{Job: options, started: time.Now()}
	if j.Logger == nil {
		j.Logger = slog.New(slog.DiscardHandler)
	}
	var mu sync.Mutex
	j.notify = func(message string) {
		mu.Lock()
		defer mu.Unlock()
		if j.Notice != nil {
			j.Notice(message)
		}
	}
	return j
}

// validateJob checks options, as far as that is possible without the database.
func validateJob(options Job) (*job, error) {
	j := newJob(options)
	j.isMultiTable = j.AllTables || len(j.Tables)+len(j.Queries) > 1
	if source, ok := j.Source.(driver.TableSource); ok && len(j.Tables) == 0 {
		j.isMultiTable = j.isMultiTable || source.IsMultiTable()
	}
	for _, table := range j.Tables {
		// The source reports an invalid name.
		if pattern, err := driver.ParseTablePattern(table, nameQuotes, driver.KeepCase); err == nil {
			j.isMultiTable = j.isMultiTable || pattern.HasWildcard
		}
	}
	if err := cmp.Or(j.checkCombinations(), j.checkRanges(), j.parseSelections()); err != nil {
		return nil, err
	}
	j.Jobs = cmp.Or(j.Jobs, min(runtime.GOMAXPROCS(0), 4))
	if j.Format == nil {
		j.Format = CSV{}
	}
	return j, driver.Classify(ErrUsage, j.Format.Validate())
}

func (j *job) isSplit() bool { return j.MaxRows > 0 || j.MaxFileSize > 0 }

// A constraint is a condition on a job's options, and the error if it is violated.
type constraint struct {
	isViolated      bool
	option, message string
}

func checkConstraints(constraints []constraint) error {
	for _, c := range constraints {
		if c.isViolated {
			return driver.NewUsageError(c.option, "%s", c.message)
		}
	}
	return nil
}

func (j *job) checkCombinations() error {
	hasQuery, hasTables := j.Query != "", len(j.Tables) > 0 || j.AllTables
	hasFilter := len(j.Columns) > 0 || j.Where != ""
	hasParams := len(j.Params) > 0 || len(j.Args) > 0
	return checkConstraints([]constraint{
		{j.Source == nil, "Job.Source", "Job.Source is nil"},
		{hasQuery && hasTables || j.AllTables && len(j.Tables) > 0, "Job.Tables",
			"set only one of Job.Tables, Job.AllTables and Job.Query"},
		{hasQuery && len(j.Queries) > 0, "Job.Query", "Job.Query cannot be combined with named queries"},
		{hasFilter && (j.isMultiTable || hasQuery || len(j.Queries) > 0), "Job.Where",
			"Job.Columns and Job.Where need exactly one table in Job.Tables"},
		{hasParams && !hasQuery && j.Where == "", "Job.Params", "Job.Params needs Job.Query or Job.Where to bind to"},
		{len(j.Schemas) > 0 && !j.AllTables, "Job.Schemas",
			`Job.Schemas restricts Job.AllTables; for one table, use Job.Tables "schema.name"`},
		{len(j.ExcludeTables) > 0 && !hasTables, "Job.ExcludeTables",
			"Job.ExcludeTables needs Job.Tables or Job.AllTables"},
		{j.Prune && !j.AllTables, "Job.Prune", "Job.Prune needs Job.AllTables"},
		{j.RowSecurity && hasQuery, "Job.RowSecurity",
			"Job.RowSecurity applies to tables; a query returns the rows that the role may see without it"},
	})
}

func (j *job) checkRanges() error {
	masks := slices.Collect(maps.Values(j.Masks))
	hasUnknownMask := slices.ContainsFunc(masks, func(mask Mask) bool { return mask != MaskHash && mask != MaskNull })
	return checkConstraints([]constraint{
		{j.Jobs < 0 || j.Jobs > MaxJobs, "Job.Jobs", "Job.Jobs must be from 1 to 256"},
		{j.MaxRows < 0, "Job.MaxRows", "Job.MaxRows cannot be negative"},
		{j.MaxFileSize < 0, "Job.MaxFileSize", "Job.MaxFileSize cannot be negative"},
		{j.Retries < 0, "Job.Retries", "Job.Retries cannot be negative"},
		{j.MaxRate < 0, "Job.MaxRate", "Job.MaxRate cannot be negative"},
		{hasUnknownMask, "Job.Masks", "each mask in Job.Masks must be hash or null"},
		{slices.Contains(masks, MaskHash) && len(j.MaskKey) < minMaskKeySize, "Job.MaskKey",
			"the mask hash needs a secret of at least 16 bytes in Job.MaskKey"},
		{!slices.Contains([]SchemaPolicy{"", SchemaReport, SchemaFail}, j.OnSchemaChange), "Job.OnSchemaChange",
			"Job.OnSchemaChange must be report or fail"},
	})
}

// parseSelections normalizes the job's SQL and parameters.
func (j *job) parseSelections() (err error) {
	queries := j.Queries
	if j.Query != "" {
		queries = []NamedQuery{{SQL: j.Query, Params: j.Params, Args: j.Args}}
	} else {
		rule := TableRule{Columns: j.Columns, Where: j.Where, Params: j.Params, Args: j.Args}
		if j.filter, err = parseFilter(rule); err != nil {
			return err
		}
	}
	for _, query := range queries {
		if query.Name == "" && j.Query == "" {
			return driver.NewUsageError("Job.Queries", "each query in Job.Queries needs a name")
		}
		parsed := driver.Query{Name: query.Name}
		if parsed.SQL, err = trimSQL(query.SQL, "Job.Query"); err != nil {
			return err
		}
		if parsed.Params, err = convertParams(query.Params, query.Args); err != nil {
			return err
		}
		j.queries = append(j.queries, parsed)
	}
	for _, rule := range j.Rules {
		filter, err := parseFilter(rule)
		if err != nil {
			return err
		}
		j.ruleFilters = append(j.ruleFilters, filter)
	}
	return nil
}

func parseFilter(rule TableRule) (filter driver.Selection, err error) {
	filter.Columns = rule.Columns
	if filter.Params, err = convertParams(rule.Params, rule.Args); err != nil {
		return filter, err
	}
	if rule.Where != "" {
		filter.Where, err = trimSQL(rule.Where, "Job.Where")
	} else if len(filter.Params) > 0 {
		err = driver.NewUsageError("Job.Rules", "the rule for %q has parameters but no condition", rule.Table)
	}
	return filter, err
}

// trimSQL removes a byte order mark and trailing semicolons.
func trimSQL(sql, option string) (string, error) {
	sql = strings.TrimRight(strings.TrimPrefix(sql, "\ufeff"), "; \t\r\n")
	if sql == "" {
		return "", driver.NewUsageError(option, "the SQL of %s is empty", option)
	}
	if strings.Contains(sql, "\x00") {
		return "", driver.NewUsageError(option, "the SQL of %s contains a zero byte", option).
			WithHint("save it as UTF-8")
	}
	return sql, nil
}

func convertParams(texts []string, args []any) ([]driver.Param, error) {
	if len(texts) > 0 && len(args) > 0 {
		return nil, driver.NewUsageError("Job.Args", "set only one of Job.Params and Job.Args")
	}
	var params []driver.Param
	for _, text := range texts {
		params = append(params, text)
	}
	for i, arg := range args {
		param, err := sqldriver.DefaultParameterConverter.ConvertValue(arg)
		if err != nil {
			return nil, driver.NewUsageError("Job.Args", "Job.Args[%d]: %w", i, err)
		}
		if data, isBytes := param.([]byte); isBytes && data == nil {
			param = nil
		}
		params = append(params, param)
	}
	return params, nil
}
