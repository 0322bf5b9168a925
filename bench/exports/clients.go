package exports

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
)

// A database is a source whose command-line client is the baseline.
type database struct {
	address string
	source  export.Source
	// server and name are set for MariaDB.
	server *testserver.MySQL
	name   string
	// buildClientCommand returns a command that prints the header and rows of query, with fields
	// separated by delimiter.
	buildClientCommand func(query string) []string
	clientName         string
	delimiter          rune
	runScript          func(script string) error
	// hexBodySQL formats the column body as millrace does. seriesSQL is a subquery with a column n
	// from 1 to %d.
	hexBodySQL, seriesSQL string
}

func (h *Harness) startSQLite() (database, error) {
	path := filepath.Join(h.outputDirectory, "speed.db")
	db := database{
		address:            path,
		source:             sqlite.File(path),
		clientName:         "sqlite3 -csv",
		delimiter:          ',',
		buildClientCommand: func(query string) []string { return []string{"sqlite3", "-csv", "-header", path, query} },
		hexBodySQL:         `'\x' || lower(hex(body))`,
		seriesSQL:          "(SELECT value AS n FROM generate_series(1, %d))",
		runScript: func(script string) error {
			_, err := testserver.RunSQLite(path, script)
			return err
		},
	}
	return db, db.loadScript("tables/speed.sqlite.sql")
}

func (h *Harness) startMariaDB() (database, error) {
	server, err := testserver.StartMariaDB("innodb_buffer_pool_size=2G", "innodb_strict_mode=0")
	if err != nil {
		return database{}, err
	}
	h.stopFuncs = append(h.stopFuncs, server.Stop)
	name, err := server.NewDatabase("")
	if err != nil {
		return database{}, err
	}
	db := database{
		address:    server.URL(name),
		server:     server,
		name:       name,
		source:     mysql.URL(server.URL(name)),
		clientName: "mariadb --quick --batch",
		delimiter:  '\t',
		buildClientCommand: func(query string) []string {
			return server.NewClientCommand(name, "--quick", "--batch", "-e", query).Args
		},
		hexBodySQL: `CONCAT('\\x', LOWER(HEX(body)))`,
		seriesSQL:  "(SELECT seq AS n FROM seq_1_to_%d) s",
		runScript: func(script string) error {
			_, err := server.RunScript(name, script)
			return err
		},
	}
	return db, db.loadScript("tables/speed.mysql.sql")
}

func (db database) loadScript(file string) error {
	defer syscall.Sync()
	script, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return db.runScript(string(script))
}

// withShapeTables wraps start to also load the script file and create the tables wide and nulls.
func withShapeTables(start func() (database, error), file string) func() (database, error) {
	return sync.OnceValues(func() (database, error) {
		db, err := start()
		if err != nil {
			return db, err
		}
		buildTableSQL := func(name string, rowCount, columnCount int, values ...string) string {
			selectList := "n AS id"
			for column := 1; column < columnCount; column++ {
				selectList += fmt.Sprintf(", "+values[column%len(values)]+" AS c%[1]d", column)
			}
			return fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM "+db.seriesSQL+";\n", name, selectList, rowCount)
		}
		wideSQL := buildTableSQL("wide", 40_000, 500, "n + %d", "substr(n * %d, 1, 6)", "n * %d / 64e0")
		nullsSQL := buildTableSQL("nulls", 1_000_000, 40,
			"CASE WHEN (n + %d) %% 33 = 0 THEN n END", "CASE WHEN (n + %d) %% 31 = 0 THEN 'set' END")
		return db, errors.Join(db.runScript(wideSQL+nullsSQL), db.loadScript(file))
	})
}

// newClientBenchmark compares a CSV export with the database's client. A job on the shape tables
// also runs through the Go API, and in JSON Lines and Parquet.
func (h *Harness) newClientBenchmark(name string, start func() (database, error), j job) measure.Benchmark {
	return measure.Benchmark{Name: name, Setup: func(cleanup func(func())) ([]measure.Candidate, error) {
		db, err := start()
		if err != nil {
			return nil, err
		}
		j.extension = "csv"
		millrace, err := h.newMillraceProcess(j, db.address)
		if err != nil {
			return nil, err
		}
		query := cmp.Or(j.query, "SELECT * FROM "+j.table)
		if j.table == "blobs" {
			query = "SELECT id, " + db.hexBodySQL + " AS body FROM blobs"
		}
		outputPath := filepath.Join(h.outputDirectory, "baseline.txt")
		candidates, err := verifyCandidates(cleanup, newFieldComparer(db.delimiter), millrace, process{
			name:        db.clientName,
			target:      j.target,
			repeatCount: j.repeatCount,
			outputPath:  outputPath,
			args:        buildPipeline(outputPath, "", db.buildClientCommand(query)...),
		})
		if err != nil || !j.needsShapeTables || j.repeatCount > 0 {
			return candidates, err
		}
		others, err := h.newFormatCandidates(cleanup, j, db.address, "jsonl", "parquet")
		candidates = append(candidates, newLibraryCandidate(j, db.source, millrace.outputPath))
		return slices.Concat(candidates, others), err
	}}
}

// newFieldComparer returns a function that compares millrace's CSV with a client's output. It
// tolerates the clients' encodings of NULL and backslashes, floats rounded to 15 digits, and
// zero-padded fractions.
func newFieldComparer(delimiter rune) fileComparer {
	isEqual := func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		rest, hasPrefix := strings.CutPrefix(strings.ReplaceAll(b, `\\`, `\`), a)
		isSameText := hasPrefix && (rest == "NULL" && a == "" || strings.Trim(rest, ".0") == "")
		isSameNumber := errX == nil && errY == nil && math.Abs(x-y) <= math.Abs(x)*1e-14
		return isSameText || isSameNumber
	}
	return func(actual, expected string) error {
		var readers [2]*csv.Reader
		for i, name := range []string{actual, expected} {
			f, err := os.Open(name)
			if err != nil {
				return err
			}
			defer f.Close()
			readers[i] = csv.NewReader(f)
		}
		readers[1].Comma, readers[1].LazyQuotes = delimiter, true
		for {
			a, errA := readers[0].Read()
			b, errB := readers[1].Read()
			if errA == io.EOF && errB == io.EOF {
				return nil
			}
			if errA != nil || errB != nil || !slices.EqualFunc(a, b, isEqual) {
				return errors.Join(errA, errB, fmt.Errorf("millrace wrote %q, the baseline wrote %q", a, b))
			}
		}
	}
}
