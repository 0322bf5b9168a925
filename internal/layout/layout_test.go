// Package layout_test checks which dependencies each public package links.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/millrace/millrace/"

// Substrings of the import paths of large dependencies.
const (
	aws      = "aws-sdk"
	azure    = "github.com/Azure/"
	cobra    = "spf13/"
	compress = "klauspost/compress"
	google   = "google.golang.org/api"
	http     = "net/http"
	mysql    = "go-mysql"
	parquet  = "parquet-go"
	pgx      = "jackc/pgx"
	sqlite   = "modernc.org/"
	tools    = "x/tools"
)

func TestPackages_LinkOnlyAllowedDependencies(t *testing.T) {
	largeDependencies := []string{aws, azure, cobra, compress, google, http, mysql, parquet, pgx, sqlite, tools}
	for name, allowed := range map[string][]string{
		"pool":                       nil,
		"wire":                       nil,
		"readall":                    nil,
		"readall/remote":             {http},
		"compress":                   {compress},
		"jsonio":                     {compress, http},
		"export":                     {compress},
		"export/sqlrows":             {compress},
		"export/files":               {compress},
		"export/storage":             {compress},
		"export/storage/storagetest": {compress},
		"export/xlsx":                {compress},
		"export/postgres":            {compress, pgx},
		"export/sqlite":              {compress, sqlite},
		"export/mysql":               {compress, http, mysql},
		"export/parquet":             {compress, http, parquet},
		"export/s3":                  {compress, http, aws},
		"export/gcs":                 {compress, http, google},
		"export/azure":               {compress, http, azure},
	} {
		t.Run(name, func(t *testing.T) {
			output, err := exec.Command("go", "list", "-deps", module+name).Output()
			if err != nil {
				t.Fatal(err)
			}
			for _, dependency := range largeDependencies {
				if strings.Contains(string(output), dependency) && !slices.Contains(allowed, dependency) {
					t.Errorf("%s links %s", name, dependency)
				}
			}
		})
	}
}
