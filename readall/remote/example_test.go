package remote_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/millrace/millrace/readall/remote"
)

func startObjectStore() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("/object", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(strings.Repeat("abc\n", 500_000)))
	})
	mux.HandleFunc("/archive.zip", func(w http.ResponseWriter, r *http.Request) {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		if entry, err := archive.Create("rows.csv"); err == nil {
			fmt.Fprintln(entry, "id,name")
		}
		_ = archive.Close()
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file.Bytes()))
	})
	return httptest.NewServer(mux)
}

func ExampleGet() {
	store := startObjectStore()
	defer store.Close()

	data, err := remote.Get(context.Background(), store.Client(), store.URL+"/object", remote.Limit(1<<30))
	fmt.Println(len(data), err)
	// Output: 2000000 <nil>
}

func ExampleOpen() {
	store := startObjectStore()
	defer store.Close()

	r, err := remote.Open(context.Background(), store.Client(), store.URL+"/object", remote.Connections(4))
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	fmt.Println(io.Copy(io.Discard, r))
	// Output: 2000000 <nil>
}

func ExampleStatusError() {
	store := startObjectStore()
	defer store.Close()

	_, err := remote.Get(context.Background(), store.Client(), store.URL+"/missing")
	if status, ok := errors.AsType[*remote.StatusError](err); ok {
		fmt.Println(status.Code)
	}
	// Output: 404
}

func ExampleOpenAt() {
	store := startObjectStore()
	defer store.Close()

	r, err := remote.OpenAt(context.Background(), store.Client(), store.URL+"/archive.zip", remote.CacheSize(8<<20))
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		log.Fatal(err)
	}
	text, err := fs.ReadFile(archive, "rows.csv")
	fmt.Printf("%q %v\n", text, err)
	// Output: "id,name\n" <nil>
}
