package readall

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// File reads the named file. A large one is read on several cores.
// Errors are of type [*fs.PathError], as those of [os.ReadFile] are.
func File(name string, opts ...Option) ([]byte, error) {
	return AppendFile(nil, name, opts...)
}

// AppendFile appends the named file's content to dst and returns the extended
// slice. Passing the last result as dst[:0] reads file after file into the same
// memory. It may use all of dst's spare capacity as scratch space.
func AppendFile(dst []byte, name string, opts ...Option) ([]byte, error) {
	f, err := openFile(name)
	if err != nil {
		return dst, err
	}
	defer f.Close()
	if dst == nil {
		dst = []byte{} // an empty file is not nil, as with os.ReadFile
	}
	acc := newAccumulator(dst, mergeOptions(opts).limit)
	readFile(&acc, f)
	dst, err = acc.finish()
	if err != nil {
		if _, isPathError := errors.AsType[*fs.PathError](err); !isPathError {
			err = &fs.PathError{Op: "read", Path: name, Err: err}
		}
	}
	return dst, err
}

type file interface {
	io.ReadSeeker
	io.ReaderAt
	// getSize returns the length of a regular file, and 0 for anything else.
	getSize() int64
}

// Copying smallFileSize bytes out of a chunk costs less than calling fstat.
const smallFileSize = 16 << 10

func readFile[F file](acc *accumulator, f F) {
	// Most files fit in the available capacity, and need no fstat.
	initialSize := int64(smallFileSize)
	if spare := cap(acc.dst) - len(acc.dst); spare < minParallelSize {
		initialSize = max(initialSize, int64(spare)+1)
	}
	if readUntil(acc, f, initialSize); acc.err == nil {
		readToSize(acc, f)
	}
	readUntil(acc, f, unlimited)
}

// readToSize reserves the size that f reports, and reads a large remainder in
// parallel.
func readToSize[F file](acc *accumulator, f F) {
	offset, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return // a pipe or a terminal
	}
	remaining := f.getSize() - offset
	if remaining > acc.limit-acc.getLength() {
		acc.failTooLarge()
		return
	}
	acc.reserve(acc.getLength() + remaining)
	if remaining >= minParallelSize {
		n := readParallel(f, acc.dst[len(acc.dst):][:remaining], offset)
		acc.dst = acc.dst[:len(acc.dst)+n]
		_, acc.err = f.Seek(offset+int64(n), io.SeekStart)
	}
}

type osFile struct{ *os.File }

func (f osFile) getSize() int64 {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}
