package dataset

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// A FileReport lists the files that differ from a manifest, by their URLs or paths.
type FileReport struct {
	Missing, Modified, Extra []string
}

// ReadManifest reads the manifest that target names: a manifest, a sync's
// directory, or a set's output. It also returns the manifest's name.
func ReadManifest(ctx context.Context, target *Target) (*Manifest, string, error) {
	export, sync := getMetadataNames(target.Name), getSyncMetadataNames(target.Name)
	for _, name := range []string{sync.manifest, export.manifest, target.Name} {
		if name == "" || strings.HasSuffix(name, "/") {
			continue
		}
		reader, _, err := target.Store.Open(ctx, name)
		if storage.IsNotExist(err) {
			continue
		} else if err != nil {
			return nil, "", err
		}
		manifest := new(Manifest)
		err = json.UnmarshalRead(reader, manifest)
		_ = reader.Close()
		if err == nil && manifest.Version != manifestVersion {
			err = errors.New("its version is not 1")
		}
		if err != nil {
			return nil, "", driver.NewDestinationError(driver.CodeCorrupt, "%s is not a valid manifest: %w",
				target.URLPrefix+name, err)
		}
		return manifest, name, nil
	}
	return nil, "", driver.NewDestinationError(driver.CodeNotFound, "there is no manifest at %s",
		target.URLPrefix+target.Name).WithHint("name a manifest, or the output of a sync or of a set")
}

// VerifyFiles compares the files with the manifest that has the given name.
func VerifyFiles(ctx context.Context, target *Target, manifest *Manifest, manifestName string) (FileReport, error) {
	var report FileReport
	directory, _ := path.Split(manifestName)
	if _, isFileSystem := target.Store.(FileSystem); isFileSystem && strings.HasPrefix(manifest.Pattern, "../") {
		absolute, _ := target.resolveName(manifestName) // the paths are relative to the resolved directory
		directory, _ = path.Split(absolute)
	}
	locate := func(relative string) string {
		if _, isFileSystem := target.Store.(FileSystem); isFileSystem && filepath.IsAbs(relative) {
			return relative
		}
		return path.Join(directory, relative)
	}
	lists := make([]*[]string, len(manifest.Files))
	err := forEach(ctx, len(manifest.Files), func(index int) error {
		entry := manifest.Files[index]
		info, err := target.Store.Stat(ctx, locate(entry.Path))
		checksum := ""
		if err == nil && info.Size == entry.Bytes {
			checksum, err = target.ComputeChecksum(ctx, locate(entry.Path))
		}
		if storage.IsNotExist(err) {
			lists[index] = &report.Missing
			return nil
		}
		if checksum != entry.SHA256 {
			lists[index] = &report.Modified
		}
		return err
	})
	if err != nil {
		return report, err
	}
	isKnown := map[string]bool{locate(path.Base(manifestName)): true}
	for i, entry := range manifest.Files {
		isKnown[locate(entry.Path)] = true
		if lists[i] != nil {
			*lists[i] = append(*lists[i], target.URLPrefix+locate(entry.Path))
		}
	}
	if manifest.Sync != nil {
		report.Extra, err = findExtraSyncFiles(ctx, target, manifest, locate, isKnown)
	} else {
		report.Extra, err = findExtraSetFiles(ctx, target, manifest, locate(manifest.Pattern), isKnown)
	}
	slices.Sort(report.Extra)
	return report, err
}

func findExtraSyncFiles(
	ctx context.Context, target *Target, manifest *Manifest, locate func(string) string, isKnown map[string]bool,
) (extra []string, err error) {
	for _, table := range manifest.Sync.Tables {
		directory := locate(table.Directory) + "/"
		for info, err := range target.Store.List(ctx, directory) {
			if err != nil {
				return nil, err
			}
			relative := table.Directory + "/" + strings.TrimPrefix(info.Name, directory)
			isEarlierVersion := manifest.Sync.HasLog && isSyncFile(relative)
			if !isKnown[info.Name] && !isHidden(relative) && !isEarlierVersion {
				extra = append(extra, target.URLPrefix+info.Name)
			}
		}
	}
	return extra, nil
}

// findExtraSetFiles returns the files that an export to the pattern name could have written.
func findExtraSetFiles(
	ctx context.Context, target *Target, manifest *Manifest, name string, isKnown map[string]bool,
) (extra []string, err error) {
	root := GetRoot(name)
	relative := name[len(root):]
	if !hasPlaceholder(relative) && isKnown[name] {
		return nil, nil // a single file
	}
	extension := getExtension(path.Base(relative))
	expression := regexp.QuoteMeta(strings.TrimSuffix(relative, extension))
	isPartitioned := slices.ContainsFunc(manifest.Tables, func(t Table) bool { return len(t.PartitionBy) > 0 })
	const partitions = `([^/]*=[^/]*/)*`
	switch hasPart := strings.Contains(relative, partPlaceholder); {
	case isPartitioned && hasPart:
		index := strings.LastIndex(expression, "/") + 1
		expression = expression[:index] + partitions + expression[index:]
	case isPartitioned:
		expression += "/" + partitions + `part-\d+[^/]*`
	case !hasPart:
		expression += `(-\d{5,})?`
	}
	expression = strings.NewReplacer(`\{table\}`, `[^/]+`, `\{part\}`, `\d{5,}`).Replace(expression)
	matcher, err := regexp.Compile("^" + expression + regexp.QuoteMeta(extension) + "$")
	if err != nil {
		return nil, err
	}
	_, isFileSystem := target.Store.(FileSystem)
	metadata := getMetadataNames(name)
	isKnown[metadata.manifest], isKnown[metadata.ledger] = true, true
	for info, err := range target.Store.List(ctx, root) {
		if errors.Is(err, fs.ErrPermission) && isFileSystem {
			continue // an unrelated directory, such as lost+found
		} else if err != nil {
			return nil, err
		}
		if !isKnown[info.Name] && matcher.MatchString(info.Name[len(root):]) {
			extra = append(extra, target.URLPrefix+info.Name)
		}
	}
	return extra, nil
}
