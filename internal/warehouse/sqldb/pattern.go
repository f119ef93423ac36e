package sqldb

import (
	"regexp"
	"strings"

	"github.com/incrementalize/incrementalize/telemetry"
)

// SearchPattern is a regular expression for any of SearchWords, or empty when history should not be filtered by name.
func SearchPattern(targets []telemetry.Target) string {
	words := SearchWords(targets)
	for i, word := range words {
		words[i] = regexp.QuoteMeta(word)
	}
	return strings.Join(words, "|")
}
