package modeltest

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

// Every database has the tables items and pairs, and a view numbers of 0 to 4,999.
var commonRowChanges = []string{
	"INSERT INTO items (id, note) SELECT {new} + n, 'appended' FROM numbers WHERE n < 300",
	"INSERT INTO items (id, note) VALUES (-{new}, NULL)",
	"UPDATE items SET note = 'round {round}' WHERE id BETWEEN {id} AND {id} + 20",
	"UPDATE items SET note = note WHERE id = {id}",
	"UPDATE items SET id = {new} WHERE id = {id}",
	"DELETE FROM items WHERE id BETWEEN {id} AND {id} + 200",
	"UPDATE pairs SET amount = amount + 1 WHERE n = {id}",
	"DELETE FROM pairs WHERE n = {id}",
	"INSERT INTO pairs VALUES ('Key {round}', {new}, 0)",
	"BEGIN; DELETE FROM items WHERE id < {id}; ROLLBACK",
}

const commonTransaction = "INSERT INTO items (id, note) VALUES ({new}, 'late'); " +
	"SAVEPOINT a; DELETE FROM items WHERE id < {id}; ROLLBACK TO SAVEPOINT a; " +
	"SAVEPOINT b; UPDATE items SET note = 'in a savepoint' WHERE id BETWEEN {id} AND {id} + 9; RELEASE SAVEPOINT b"

var commonRareChanges = []string{
	"ALTER TABLE items ADD COLUMN added integer DEFAULT 7",
	"ALTER TABLE items DROP COLUMN spare",
	"ALTER TABLE pairs RENAME COLUMN label TO name",
	"DROP TABLE doomed",
	"CREATE TABLE created AS SELECT n FROM numbers",
}

func TestSync_PostgresModel(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres()
	exporttest.RequireNoError(t, err)
	t.Cleanup(server.Stop)
	psql, err := testserver.FindProgram("postgresql", "psql")
	exporttest.RequireNoError(t, err)
	url := server.URL("postgres")
	runModel(t, database{
		address:   url,
		newClient: func() *exec.Cmd { return exec.Command(psql, "-XqAt", "-v", "ON_ERROR_STOP=1", url) },
		restart:   server.Restart,
		rowChanges: append(
			slices.Clone(commonRowChanges),
			"UPDATE events SET bucket = 1 - bucket WHERE n = {id} AND bucket < 2",
			"UPDATE items SET note = (SELECT string_agg(md5(n || '{round}'), '') "+
				"FROM numbers WHERE n < 200) WHERE id = {id}",
			"SELECT count(*) FROM (SELECT FROM items WHERE id < {id} FOR UPDATE) locked",
			"VACUUM items",
		),
		rareChanges: append(slices.Clone(commonRareChanges),
			"VACUUM FULL items", "VACUUM FREEZE", "TRUNCATE pairs",
			"ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'",
			"ALTER TYPE spot ADD ATTRIBUTE z integer",
			"ALTER TABLE pairs ALTER amount TYPE numeric(12, 2)",
			"ALTER TABLE items ALTER note TYPE varchar",
			"CREATE TABLE events_3 AS SELECT n, 3 AS bucket FROM numbers; "+
				"ALTER TABLE events ATTACH PARTITION events_3 FOR VALUES IN (3)",
			"DROP TABLE events_2"),
		longTransaction: commonTransaction,
	}, `
		CREATE VIEW numbers AS SELECT generate_series(0, 4999) AS n;
		CREATE TYPE mood AS ENUM ('ok', 'sad');
		CREATE TYPE spot AS (x integer, y integer);
		CREATE TABLE items (id integer PRIMARY KEY, note text, spare integer, mood mood DEFAULT 'ok', spot spot);
		INSERT INTO items SELECT n, md5(n::text), n, 'ok', ROW(n, 1)::spot FROM numbers;
		CREATE TABLE pairs AS SELECT 'key ' || n % 7 AS label, n, n AS amount FROM numbers;
		CREATE TABLE doomed AS SELECT 1 AS n;
		CREATE TABLE events (n integer, bucket integer) PARTITION BY LIST (bucket);
		CREATE TABLE events_0 PARTITION OF events FOR VALUES IN (0);
		CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
		CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2);
		INSERT INTO events SELECT n, n % 3 FROM numbers`)
}

func TestSync_MySQLModel(t *testing.T) {
	t.Parallel()
	start := testserver.StartMariaDB
	if testserver.IsFull {
		start = testserver.StartMySQL
	}
	server, err := start()
	exporttest.RequireNoError(t, err)
	t.Cleanup(server.Stop)
	name, err := server.NewDatabase("")
	exporttest.RequireNoError(t, err)
	runModel(t, database{
		address: server.URL(name),
		newClient: func() *exec.Cmd {
			return server.NewClientCommand(name, "--batch", "--unbuffered", "--skip-column-names")
		},
		restart: func() error {
			if _, err := server.RunScript(name, "FLUSH ENGINE LOGS"); err != nil { // the server is killed
				return err
			}
			return server.Restart()
		},
		rowChanges: commonRowChanges,
		rareChanges: append(
			slices.Clone(commonRareChanges),
			"OPTIMIZE TABLE items",
			"TRUNCATE pairs",
			"ALTER TABLE items MODIFY mood ENUM('new', 'ok', 'sad') DEFAULT 'ok'",
			"ALTER TABLE pairs CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
			"ALTER TABLE events DROP PRIMARY KEY, ADD PRIMARY KEY (bucket, n)",
			"ALTER TABLE events ADD PARTITION (PARTITION p3 VALUES IN (3)); "+
				"INSERT INTO events SELECT n + 5000, 3 FROM numbers",
			"ALTER TABLE events DROP PARTITION p2",
		),
		longTransaction: commonTransaction,
	}, `
		CREATE VIEW digits AS SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4
			UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9;
		CREATE VIEW numbers AS SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d AS n
			FROM digits a, digits b, digits c, digits e WHERE e.d < 5;
		CREATE TABLE items (id integer PRIMARY KEY, note text, spare integer, mood ENUM('ok', 'sad') DEFAULT 'ok');
		INSERT INTO items SELECT n, repeat(n, 10), n, 'ok' FROM numbers;
		CREATE TABLE pairs (label varchar(20), n integer, amount integer, PRIMARY KEY (label, n));
		INSERT INTO pairs SELECT concat(elt(1 + n % 3, 'key ', 'KEY ', 'Ключ '), n % 7), n, n FROM numbers;
		CREATE TABLE doomed AS SELECT 1 AS n;
		CREATE TABLE events (n integer, bucket integer, PRIMARY KEY (n, bucket)) PARTITION BY LIST (bucket)
			(PARTITION p0 VALUES IN (0), PARTITION p1 VALUES IN (1), PARTITION p2 VALUES IN (2));
		INSERT INTO events SELECT n, n % 3 FROM numbers;
		ANALYZE TABLE items, pairs, events`)
}

func TestSync_SQLiteModel(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "model.db")
	runModel(t, database{
		address:    path,
		newClient:  func() *exec.Cmd { return exec.Command("sqlite3", "-bail", "-batch", "-init", "/dev/null", path) },
		rowChanges: commonRowChanges,
		rareChanges: append(slices.Clone(commonRareChanges),
			"VACUUM", "DELETE FROM pairs",
			"UPDATE prices SET price = 0.125 WHERE rowid = 9",
			"UPDATE prices SET price = 'unknown' WHERE rowid = 4000"),
		longTransaction: commonTransaction,
	}, `
		PRAGMA journal_mode = WAL;
		CREATE VIEW numbers AS WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 4999)
			SELECT n FROM r;
		CREATE TABLE items (id integer PRIMARY KEY, note text, spare integer);
		INSERT INTO items SELECT n, printf('%060d', n), n FROM numbers;
		CREATE TABLE pairs (label text, n integer, amount integer);
		INSERT INTO pairs SELECT 'key ' || n % 7, n, n FROM numbers;
		CREATE TABLE prices (price numeric);
		INSERT INTO prices SELECT n FROM numbers;
		CREATE TABLE doomed (n integer)`)
}
