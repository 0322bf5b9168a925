//go:build full

package azure

import (
	"log"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/objectstore/objectstoretest"
	"github.com/millrace/millrace/export/storage/storagetest"
	"github.com/millrace/millrace/internal/testserver"
)

var server *testserver.Azure

func TestMain(m *testing.M) {
	var err error
	if server, err = testserver.StartAzure(); err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	m.Run()
}

func newContainer(t *testing.T) (url string, getObjects func() map[string]string) {
	objectstoretest.SetEnv(t, server.Env()...)
	name, err := server.NewContainer(t.Context())
	requireNoError(t, err)
	return "az://" + name, func() map[string]string {
		objects, err := server.Objects(t.Context(), name)
		requireNoError(t, err)
		return objects
	}
}

func TestBlob_Conformance(t *testing.T) {
	storagetest.Run(t, storagetest.Config{
		StagesUnderName: true,
		NewDestination: func(t *testing.T) storagetest.Opener {
			url, _ := newContainer(t)
			return Blob{URL: url}
		},
	})
}

func TestBlob_SetExport(t *testing.T) {
	for name, variables := range map[string][]string{
		"shared key": {"AZURE_STORAGE_KEY=" + server.GetKey()},
		"SAS":        {"AZURE_STORAGE_SAS_TOKEN=?" + server.GetSASToken()},
	} {
		t.Run(name, func(t *testing.T) {
			url, getObjects := newContainer(t)
			setAccount(t, server.Endpoint(), variables...)
			getDestination := func(key string) export.Destination { return Blob{URL: url + "/" + key} }
			objectstoretest.TestSetExport(t, getDestination, getObjects)
		})
	}
}

func TestBlob_Sync(t *testing.T) {
	url, getObjects := newContainer(t)
	objectstoretest.TestSync(t, Blob{URL: url}, getObjects)
}

func TestBlob_MissingContainer(t *testing.T) {
	objectstoretest.SetEnv(t, server.Env()...)
	job := objectstoretest.NewJob(t, 1, "x")
	_, err := job.Run(t.Context(), Blob{URL: "az://missing/f"})
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeNotFound)
}
