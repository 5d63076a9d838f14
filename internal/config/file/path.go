package file

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const maxPathLength = 4096

// Path returns the absolute form of a path that is written at n. A relative one starts at the folder of the file.
// Its errors don't quote the text, which may be a key that was pasted in place of its path.
func (n Node) Path(text string) (string, error) {
	switch {
	case strings.Contains(text, "-----BEGIN") || strings.HasPrefix(text, "LS0tLS1CRUdJT"): // the same in base64
		return "", errors.New("want the path of a file, and not its contents")
	case len(text) > maxPathLength || strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New("want the path of a file, on one line")
	}
	path := text
	if !filepath.IsAbs(path) {
		folder, _ := filepath.Split(n.doc.name)
		path = folder + path
	}
	if !filepath.IsAbs(path) {
		workingDir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = strings.TrimSuffix(workingDir, string(filepath.Separator)) + string(filepath.Separator) + path
	}
	// After a symlink, ".." leads elsewhere than Clean would have it.
	if !slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") {
		path = filepath.Clean(path)
	}
	return path, nil
}
