package exporttest

import "strings"

// Password is the secret in the connection strings that MutateSeparators is given.
const Password = "S3cr3t"

// MutateSeparators returns variants of a connection string, each with one
// separator replaced by another or removed. The separators that mark the password
// as one, the colon of user:password and the equals sign of its key, stay.
func MutateSeparators(text string) (variants []string) {
	const separators = " ;&?/,:@#=\n'"
	for i, c := range text {
		if !strings.ContainsRune(separators, c) || strings.HasPrefix(text[i+1:], Password) {
			continue
		}
		variants = append(variants, text[:i]+text[i+1:])
		for _, other := range separators {
			variants = append(variants, text[:i]+string(other)+text[i+1:])
		}
	}
	return variants
}
