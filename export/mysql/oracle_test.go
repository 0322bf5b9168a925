//go:build full

package mysql_test

import (
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/export"
)

func TestClientCertificate(t *testing.T) {
	cert, key := oracle.CertFile, filepath.Join(oracle.Directory, "server.key")
	db := newDatabase(t, oracle, "SET GLOBAL ssl_ca = '"+cert+"'; ALTER INSTANCE RELOAD TLS;")
	db.createAccount("REQUIRE X509")
	job := newQueryJob("SELECT 1")
	db.assertFailure(withURL(db.buildURL("127.0.0.1", ""), job), export.CodeAuthentication)
	db.assertOutput(withURL(db.buildURL("127.0.0.1", "ssl-cert="+cert+"&ssl-key="+key), job), "1\n1\n")
}

func TestOracleMySQLTypes(t *testing.T) {
	db := newDatabase(t, oracle, `CREATE TABLE t (j JSON, v VECTOR(1));
		INSERT INTO t VALUES ('{"é": [1.5, null]}', STRING_TO_VECTOR('[1]'))`)
	job := export.Job{Tables: []string{"t"}, Format: export.JSONLines{}}
	db.assertOutput(job, `{"j":{"é": [1.5, null]},"v":"\\x0000803f"}`+"\n")
}
