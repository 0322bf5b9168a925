package files

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
)

// streamToken is the token of a stream, which has been written directly.
const streamToken = "stream"

const tokenFormat = "%d %s %d %d %d"

// A token locates a staged file relative to its target, so that it survives a
// move of the directory, and cannot name a file outside a staging directory.
type token struct {
	levelsUp      uint8 // from the target's directory to the staging directory's parent
	directoryName string
	number        uint64
	// size and modTime identify the file after it has been published.
	size, modTime int64
}

func newToken(stagedPath, targetPath string, info fs.FileInfo) token {
	directory, base := filepath.Split(stagedPath)
	number, _ := strconv.ParseUint(base, 10, 64)
	separator := string(filepath.Separator)
	return token{
		levelsUp:      uint8(strings.Count(targetPath, separator) - strings.Count(stagedPath, separator) + 1),
		directoryName: filepath.Base(directory),
		number:        number,
		size:          info.Size(),
		modTime:       info.ModTime().UnixNano(),
	}
}

func (t token) String() string {
	return fmt.Sprintf(tokenFormat, t.levelsUp, t.directoryName, t.number, t.size, t.modTime)
}

func parseToken(text string) (token, error) {
	var t token
	_, err := fmt.Sscanf(text, tokenFormat, &t.levelsUp, &t.directoryName, &t.number, &t.size, &t.modTime)
	if err != nil || !isStagingDirectory(t.directoryName) || strings.ContainsAny(t.directoryName, `/\`) {
		return t, fmt.Errorf("invalid token %q of a staged file: %w", text, fs.ErrNotExist)
	}
	return t, nil
}

func (t token) getPath(targetPath string) string {
	parent := filepath.Dir(targetPath)
	for range t.levelsUp {
		parent = filepath.Dir(parent)
	}
	return filepath.Join(parent, t.directoryName, strconv.FormatUint(t.number, 10))
}

func (t token) matchesFile(info fs.FileInfo) bool {
	return info.Size() == t.size && info.ModTime().UnixNano() == t.modTime
}
