// Readallchild reads one file in a fresh process, and prints the elapsed seconds and
// the content's checksum. Its arguments are the variant and the file name.
package main

import (
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/readall"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: readallchild millrace|os.ReadFile FILE")
	}
	read := os.ReadFile
	if os.Args[1] == "millrace" {
		read = func(name string) ([]byte, error) { return readall.File(name) }
	}
	start := time.Now()
	content, err := read(os.Args[2])
	elapsed := time.Since(start)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(elapsed.Seconds(), crc32.ChecksumIEEE(content))
}
