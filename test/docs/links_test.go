package docs

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/yuin/goldmark/ast"

	"gameserver.relay/relay/test/rig"
)

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchors are those that GitHub gives the page's headings.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, heading := range find[*ast.Heading](p.root) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(p.text(heading)), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

var htmlLink = regexp.MustCompile(`<(?:img|a|source)\s[^>]*?\b(?:src|srcset|href)="([^"]*)"`)

func (p page) links() (links []string) {
	for _, link := range find[*ast.Link](p.root) {
		links = append(links, string(link.Destination))
	}
	for _, image := range find[*ast.Image](p.root) {
		links = append(links, string(image.Destination))
	}
	for _, match := range htmlLink.FindAllSubmatch(p.source, -1) {
		links = append(links, string(match[1]))
	}
	return links
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, anchors, checked := allPages(t), map[string][]string{}, 0
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages {
		for _, link := range p.links() {
			to := rig.Must(url.Parse(link))(t)
			if to.IsAbs() {
				continue
			}
			checked++
			target := p.name
			if to.Path != "" {
				target = path.Join(path.Dir(p.name), to.Path)
			}
			if _, err := os.Stat(rig.Path(target)); err != nil || strings.HasPrefix(target, "../") {
				t.Errorf("%s: %s: the repository has no such file", p.name, link)
			} else if to.Fragment != "" {
				assert.Contains(t, anchors[target], to.Fragment, "%s: %s", p.name, link)
			}
		}
	}
	assert.NotZero(t, checked)
}
