package compress_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"

	"github.com/millrace/millrace/compress"
)

func ExampleAppend() {
	compressed := compress.Append(nil, []byte("hello, world"), compress.Gzip)
	plain, err := compress.Decompress(nil, compressed, compress.Gzip)
	fmt.Println(string(plain), err)
	// Output: hello, world <nil>
}

func ExampleDecompress() {
	bomb := compress.Append(nil, make([]byte, 100_000), compress.Zstd)
	_, err := compress.Decompress(nil, bomb, compress.Zstd, compress.Limit(1000))
	fmt.Println(errors.Is(err, compress.ErrTooLarge))
	// Output: true
}

func ExampleNewWriter() {
	save := func(dst io.Writer) error {
		w := compress.NewWriter(dst, compress.Zstd, compress.WithLevel(compress.Fastest))
		defer w.Abort() // an early return leaves a stream that readers reject as truncated
		if _, err := fmt.Fprintln(w, "id,name"); err != nil {
			return err
		}
		return w.Close()
	}
	var file bytes.Buffer
	if err := save(&file); err != nil {
		log.Fatal(err)
	}

	r := compress.NewReader(&file, compress.Zstd)
	defer r.Close()
	if _, err := io.Copy(os.Stdout, r); err != nil {
		log.Print(err)
	}
	// Output: id,name
}

// A zip archive can deflate its entries on all cores.
func ExampleNewWriter_zip() {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	archive.RegisterCompressor(zip.Deflate, func(entry io.Writer) (io.WriteCloser, error) {
		return compress.NewWriter(entry, compress.Deflate), nil
	})
	if entry, err := archive.Create("rows.csv"); err == nil {
		fmt.Fprintln(entry, "id,name")
	}
	if err := archive.Close(); err != nil {
		log.Fatal(err)
	}

	saved, err := zip.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	text, err := fs.ReadFile(saved, "rows.csv")
	fmt.Printf("%q %v\n", text, err)
	// Output: "id,name\n" <nil>
}
