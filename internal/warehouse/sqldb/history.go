package sqldb

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/telemetry"
)

const (
	// maxSearchWords bounds the size of a history query. With more, filtering would cost more than it saves.
	maxSearchWords = 1000
	// maxNameLength is below what is left of a long name once dbt has cut it to add a suffix.
	maxNameLength = 40
)

// SearchWords returns lower-case texts, one of which is in any statement that writes a target or carries its dbt
// comment. It returns none when history should not be filtered by name.
func SearchWords(targets []telemetry.Target) []string {
	var words []string
	for _, target := range targets {
		name, _, _ := strings.Cut(strings.ToLower(target.Relation.Name), `"`) // SQL doubles a quote
		name = strings.ToValidUTF8(name[:min(len(name), maxNameLength)], "")
		words = append(words, name)
		if id := strings.ToLower(target.UniqueID); id != "" && !strings.Contains(id, name) {
			words = append(words, id)
		}
	}
	slices.Sort(words)
	if words = slices.Compact(words); len(words) > maxSearchWords || slices.Contains(words, "") {
		return nil
	}
	return words
}
