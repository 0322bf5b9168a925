package readall_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/millrace/millrace/readall"
)

func ExampleFile() {
	data, err := readall.File("testdata/wheat.txt")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q, capacity %d\n", data, cap(data))
	// Output: "wheat", capacity 5
}

func ExampleAppendFile() {
	var buf []byte
	for _, name := range []string{"testdata/wheat.txt", "testdata/rye.txt"} {
		var err error
		if buf, err = readall.AppendFile(buf[:0], name); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", buf)
	}
	// Output:
	// wheat
	// rye
}

func ExampleReader() {
	data, err := readall.Reader(strings.NewReader("barley"))
	fmt.Printf("%s %v\n", data, err)
	// Output: barley <nil>
}

func ExampleAppendReader() {
	data, err := readall.AppendReader([]byte("grain: "), strings.NewReader("oats"))
	fmt.Printf("%s %v\n", data, err)
	// Output: grain: oats <nil>
}

func ExampleLimit() {
	_, err := readall.Reader(strings.NewReader("buckwheat"), readall.Limit(4))
	fmt.Println(errors.Is(err, readall.ErrTooLarge), err)
	// Output: true input is too large: the limit is 4 bytes
}

func ExampleSizeHint() {
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("millet"))
	body, err := readall.Reader(req.Body, readall.SizeHint(req.ContentLength), readall.Limit(1<<20))
	fmt.Printf("%s %v\n", body, err)
	// Output: millet <nil>
}
