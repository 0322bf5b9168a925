package cli

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func loadConfig(t *testing.T, text string, flags ...setting) (*options, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("job.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	o := new(options)
	return o, o.load(&syncCommand, append(flags, setting{option: findOption("config"), value: "job.yaml"}))
}

func TestConfig_Errors(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("CONDITION", "x' or 'a' = 'a")
	for text, expected := range map[string]string{
		"jobs: 1\nnonesuch: 1":                     `job.yaml:2: unknown key "nonesuch"`,
		"tables:\n  t:\n    masks: {a: hash}":      `job.yaml:3: unknown key "masks" in t`,
		"jobs: 1\njobs: 2":                         `job.yaml:2: duplicate key "jobs"`,
		"config: other.yaml":                       `unknown key "config"`,
		"\njobs: 0":                                "job.yaml:2: jobs must be an integer",
		"jobs: [1]":                                "jobs takes a single value",
		"columns: []":                              "columns has no value",
		"where: null":                              "where has no value",
		"prune: maybe":                             "prune must be true or false",
		"mask: {a: }":                              "mask must be",
		"tables: [a]":                              "tables must be a mapping",
		"tables:\n\tt:":                            "indent with spaces",
		"jobs:\u00a01\nretries: 1":                 "non-breaking space",
		"- a":                                      "the file must be a mapping",
		"# comment":                                "job.yaml has no keys",
		"jobs: 1\n---\njobs: 2":                    "exactly one YAML document",
		"jobs: 1\noutput: {table}.csv":             "job.yaml:2: invalid YAML",
		"output: ${MILLRACE_UNSET}/lake":           "MILLRACE_UNSET, which is not set",
		"output: ${EMPTY}/lake":                    "EMPTY, which is empty",
		"output: ${EMPTY:-lake}":                   "invalid reference to EMPTY",
		"where: a = '${CONDITION}'":                "could change the SQL",
		"query: a\nquery-file: job.yaml":           "mutually exclusive",
		"tables: {a: {split-by: x}}\nsplit-by: y":  "split-by is specified twice",
		"postgres://app:hunter2@db/shop: 1":        "invalid key",
		"output: postgres://app:hunter2@db/shop/x": "looks like a connection string",
	} {
		t.Run(expected, func(t *testing.T) {
			_, err := loadConfig(t, text)
			if !isErrorType[usageError](err) || !strings.Contains(err.Error(), expected) {
				t.Errorf("%q gives the error %v", text, err)
			}
		})
	}
}

func TestConfig_TableReferences(t *testing.T) {
	o, err := loadConfig(t, `
cursor: id
partition-by: region
exclude-column: secret
output: ${MILLRACE_UNSET}
tables:
  sales.orders: &rules {cursor: updated_at, partition-by: ["day:month"], exclude-column: "a, b"}
  refunds: *rules
queries:
  Top 10: {query: select 1, as-text: total}
`,
		setting{option: findOption("partition-by"), value: "country"},
		setting{option: findOption("exclude-column"), value: "c"},
		setting{option: findOption("output"), value: "lake"})
	if err != nil {
		t.Fatal(err)
	}
	for expected, actual := range map[string][]string{
		"sales.orders|refunds":                                       o.job.Tables,
		"sales.orders.updated_at|refunds.updated_at|id":              o.sync.Cursors,
		"sales.orders.day:month|refunds.day:month|country":           o.job.PartitionBy,
		"sales.orders.a|sales.orders.b|refunds.a|refunds.b|secret|c": o.job.ExcludeColumns,
		`"Top 10".total`: o.job.AsText,
	} {
		if !slices.Equal(actual, strings.Split(expected, "|")) {
			t.Errorf("actual %q, expected %s", actual, expected)
		}
	}
}

func TestConfig_FlagDoesNotWeakenMask(t *testing.T) {
	o, err := loadConfig(t, "mask: {email: null}", setting{option: findOption("mask"), value: "email=hash"})
	if err != nil || o.job.Masks["email"] != "null" {
		t.Errorf("masks = %v, error = %v", o.job.Masks, err)
	}
}

func TestConfig_RulesDoNotSelectTablesOfShard(t *testing.T) {
	o := &options{snapshotToken: "token"}
	o.addScopes([]*scope{{name: "orders"}})
	if len(o.job.Tables) > 0 {
		t.Errorf("tables = %q, expected those of the token", o.job.Tables)
	}
}

func TestExpandVariables(t *testing.T) {
	t.Setenv("SECRET", `p@/ '${X}`)
	t.Setenv("HOST", "db:5432")
	t.Setenv("DAY", "2027-01-06")
	for _, test := range []struct{ option, text, expected string }{
		{"source", "postgres://app:${SECRET}@${HOST}/shop", "postgres://app:p%40%2F%20%27%24%7BX%7D@db:5432/shop"},
		{"source", "mysql://db/shop?password=${SECRET}", "mysql://db/shop?password=p%40%2F%20%27%24%7BX%7D"},
		{"source", "host=db password=${SECRET} user=app", `host=db password='p@/ \'${X}' user=app`},
		{"where", "day = '${DAY}' and a = $1 and b = '$${DAY}'", "day = '2027-01-06' and a = $1 and b = '${DAY}'"},
		{"where", "${SECRET}", `p@/ '${X}`},
	} {
		if actual, err := expandVariables(findOption(test.option), test.text); actual != test.expected {
			t.Errorf("%q gives %q, %v; expected %q", test.text, actual, err, test.expected)
		}
	}
}
