//go:build full

package postgres_test

import "testing"

func TestTypes_PostGIS(t *testing.T) {
	url := newDatabase(`CREATE SCHEMA gis; CREATE EXTENSION postgis SCHEMA gis;
		CREATE TABLE t AS SELECT 'SRID=4326;POINT(1 2)'::gis.geometry AS shape, 'POINT(1 2)'::gis.geography AS location;
		INSERT INTO t DEFAULT VALUES`)
	assertEqualsRowToJSON(t, url, "t")
	const column = "binary ['0101000000000000000000f03f0000000000000040', None]\n"
	assertEqual(t, readParquetColumns(t, newTableJob(url, "t")), column+column)
}

func TestTypes_PgVector(t *testing.T) {
	url := newDatabase(`CREATE EXTENSION vector;
		CREATE TABLE t AS SELECT '[1,-0.5]'::vector(2) AS v, '[0.25]'::halfvec AS h; INSERT INTO t DEFAULT VALUES`)
	assertEqualsRowToJSON(t, url, "t")
	assertEqual(t, readParquetColumns(t, newTableJob(url, "t")),
		"list<element: float> [[1.0, -0.5], None]\nlist<element: float> [[0.25], None]\n")
}
