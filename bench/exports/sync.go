package exports

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/millrace/millrace/bench/measure"
	"github.com/millrace/millrace/internal/testserver"
)

// A syncScenario is what happens to a table between two syncs.
type syncScenario struct {
	name string
	// changeSQL may use the psql variable rows, the table's initial row count.
	changeSQL string
	isFirst   bool
	flags     []string
	// target is relative to a full export.
	target float64
}

// changeNewest updates the newest 1% of the rows and appends as many.
const changeNewest = `
SELECT max(id) AS last FROM synced \gset
UPDATE synced SET total = total + 1 WHERE id > :last - :rows / 100;
CREATE TEMP TABLE appended AS SELECT * FROM synced WHERE id > :last - :rows / 100;
UPDATE appended SET id = id + :rows / 100;
INSERT INTO synced SELECT * FROM appended ORDER BY id;`

// changeEverywhere updates one row in 10,000.
const changeEverywhere = `
UPDATE synced SET total = total + 1 WHERE id = ANY (ARRAY(SELECT generate_series(1, :rows, 10000)));`

func (h *Harness) listSyncBenchmarks() (benchmarks []measure.Benchmark) {
	for _, size := range []struct {
		name         string
		rowCount     int
		newestFlags  []string
		newestTarget float64
	}{
		{
			name: "sync/postgres/2m/", rowCount: 2_000_000,
			newestFlags: []string{"--split-size", "16MiB"}, newestTarget: 4,
		},
		{name: "scale/sync/20m/", rowCount: 20_000_000, newestTarget: 8},
	} {
		start := sync.OnceValues(func() (string, error) { return h.createSyncedTable(size.rowCount) })
		for _, scenario := range []syncScenario{
			{name: "first", isFirst: true, target: 1 / 1.15},
			{name: "unchanged", target: 8},
			{name: "newest-changed", changeSQL: changeNewest, flags: size.newestFlags, target: size.newestTarget},
			{name: "all-changed", changeSQL: changeEverywhere, target: 1 / 1.2},
			{name: "1000-partitions", isFirst: true, flags: []string{"--partition-by", "bucket"}},
		} {
			benchmarks = append(benchmarks, measure.Benchmark{
				Name: size.name + scenario.name,
				Setup: func(cleanup func(func())) ([]measure.Candidate, error) {
					url, err := start()
					if err != nil {
						return nil, err
					}
					return h.setUpPostgresSync(cleanup, url, size.rowCount, scenario)
				},
			})
		}
	}
	for _, db := range []struct {
		name  string
		start func() (database, error)
	}{{name: "mariadb", start: h.getMariaDB}, {name: "sqlite", start: h.getSQLite}} {
		benchmarks = append(benchmarks, measure.Benchmark{
			Name: "sync/" + db.name + "/unchanged",
			Setup: func(cleanup func(func())) ([]measure.Candidate, error) {
				started, err := db.start()
				if err != nil {
					return nil, err
				}
				synced, exported, err := h.newSyncProcesses(started.address, "orders", syncScenario{target: 1})
				synced.prepare = keepOutput
				return newCandidates(cleanup, synced, exported), err
			},
		})
	}
	return benchmarks
}

// createSyncedTable copies orders, repeated up to rowCount rows, to the table synced.
func (h *Harness) createSyncedTable(rowCount int) (url string, err error) {
	if url, err = h.getPostgresURL(job{}, nil); err != nil {
		return "", err
	}
	defer syscall.Sync()
	_, err = testserver.RunPsql(url, fmt.Sprintf(`
		DROP TABLE IF EXISTS synced CASCADE;
		CREATE TABLE synced (LIKE orders);
		SELECT format('INSERT INTO synced SELECT id + %%s, public_id, customer_id, status, total, latitude, gift, '
			'email, remark, created_at, shipped_at, due_on FROM orders ORDER BY id', first)
		FROM generate_series(0, %d - 1, 2000000) first \gexec
		ALTER TABLE synced ADD PRIMARY KEY (id);
		CREATE VIEW bucketed AS SELECT *, customer_id %% 1000 AS bucket FROM synced;
		VACUUM (FREEZE, ANALYZE) synced;
		CHECKPOINT`, rowCount))
	return url, err
}

// newSyncProcesses returns a sync of table, and a full export of it.
func (h *Harness) newSyncProcesses(address, table string, s syncScenario) (synced, exported process, err error) {
	exported, err = h.newMillraceProcess(job{table: table, extension: "parquet"}, address)
	exported.name, exported.target = "millrace export", s.target
	output := filepath.Join(h.outputDirectory, "lake")
	args := []string{exported.args[0], "sync", address, "--quiet", "--table", table, "-o", output}
	return process{name: "millrace sync", outputPath: output, args: slices.Concat(args, s.flags)}, exported, err
}

func (h *Harness) setUpPostgresSync(
	cleanup func(func()), url string, rowCount int, s syncScenario,
) ([]measure.Candidate, error) {
	table := "synced"
	if slices.Contains(s.flags, "bucket") {
		table = "bucketed"
	}
	synced, exported, err := h.newSyncProcesses(url, table, s)
	if err != nil {
		return nil, err
	}
	if !s.isFirst {
		if _, err := testserver.RunCommand(exec.Command(synced.args[0], synced.args[1:]...)); err != nil {
			return nil, err
		}
		synced.prepare = func() error {
			_, err := testserver.RunPsql(url, fmt.Sprintf("\\set rows %d\n%s", rowCount, s.changeSQL))
			return err
		}
	}
	baseline, compare, err := h.newPostgresBaseline(job{table: table, extension: "parquet"}, url)
	if err != nil {
		return nil, err
	}
	cleanup(func() { _ = os.Remove(exported.outputPath) })
	if table == "bucketed" { // it measures the memory; a sync of a view has no splits to compare
		return newCandidates(cleanup, synced, exported), nil
	}
	candidates, err := verifyCandidates(cleanup, func(actual, expected string) error {
		return compare(filepath.Join(actual, table, "*.parquet"), expected)
	}, synced, baseline)
	return append(candidates, exported.newCandidate()), err
}
