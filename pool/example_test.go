package pool_test

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/millrace/millrace/pool"
)

func ExampleBuild() {
	line, err := pool.Build(func(b *pool.Buffer) error {
		_, err := fmt.Fprintf(b, "%d rows", 42)
		return err
	})
	fmt.Println(string(line), err)
	// Output: 42 rows <nil>
}

func ExampleGet() {
	b := pool.Get(0)
	defer b.Release()
	_, _ = b.WriteString("id=")
	_, _ = b.Write(strconv.AppendInt(b.AvailableBuffer(), 7, 10))
	if _, err := b.WriteTo(os.Stdout); err != nil {
		log.Print(err)
	}
	// Output: id=7
}

func ExampleWithWriter() {
	err := pool.WithWriter(os.Stdout, func(w *bufio.Writer) error {
		for i := range 2 {
			fmt.Fprintln(w, "row", i)
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// row 0
	// row 1
	// <nil>
}

func ExampleWithReader() {
	var header string
	err := pool.WithReader(strings.NewReader("id,name\n1,Ada\n"), func(r *bufio.Reader) (err error) {
		header, err = r.ReadString('\n')
		return err
	})
	fmt.Printf("%q %v\n", header, err)
	// Output: "id,name\n" <nil>
}

func ExamplePool() {
	type wordCounts struct{ words map[string]int }
	counters := pool.Pool[wordCounts]{
		New:   func() *wordCounts { return &wordCounts{words: map[string]int{}} },
		Reset: func(t *wordCounts) { clear(t.words) },
	}
	for _, text := range []string{"to be or not to be", "so be it"} {
		t := counters.Get()
		for word := range strings.FieldsSeq(text) {
			t.words[word]++
		}
		fmt.Println(t.words["be"])
		counters.Put(t)
	}
	// Output:
	// 2
	// 1
}
