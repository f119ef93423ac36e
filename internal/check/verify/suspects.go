package verify

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// suspects are the functions and views, by name, through which a query might write.
type suspects struct {
	functions, views []string
	// known, unless it is empty, holds all the functions that were examined. Any other table function is suspect too.
	known []string
}

// routine is a function or a view, and the words of its definition.
type routine struct {
	name    string
	isView  bool
	suspect bool
	// mentions holds each word in lower case, and whether it is ever called.
	mentions map[string]bool
}

var (
	mention = regexp.MustCompile(`([\pL\pN_$]+)"?(\s*\()?`)
	// remark matches a line that is only a comment. Any other may lie in a string.
	remark       = regexp.MustCompile(`(?m)^\s*--[^\n']*$`)
	writingWords = strings.Fields(`insert update delete merge truncate create drop alter grant revoke execute call copy notify refresh`)
)

// findSuspects asks the warehouse which routines are not known to be pure, and adds every one that mentions another.
func (s *scratch) findSuspects(ctx context.Context) (found suspects, err error) {
	query := s.Dialect.Scratch.Routines
	if query == "" {
		return found, nil
	}
	result, err := s.query(ctx, query)
	if err != nil {
		return found, fmt.Errorf("listing the functions that might write: %w", err)
	}
	if query := s.Dialect.Scratch.Known; query != "" {
		if found.known, err = s.firstColumn(ctx, query); err != nil {
			return found, fmt.Errorf("listing the functions: %w", err)
		}
	}
	var routines []*routine
	for _, row := range result.Rows {
		r := &routine{name: strings.ToLower(row[0].Text), isView: row[1].Text == "view", suspect: row[1].Text == "impure", mentions: map[string]bool{}}
		for _, match := range mention.FindAllStringSubmatch(strings.ToLower(remark.ReplaceAllString(row[2].Text, " ")), -1) {
			r.mentions[match[1]] = r.mentions[match[1]] || match[2] != ""
			r.suspect = r.suspect || row[1].Text == "procedural" && slices.Contains(writingWords, match[1])
		}
		routines = append(routines, r)
	}
	queue := slices.DeleteFunc(slices.Clone(routines), func(r *routine) bool { return !r.suspect })
	for ; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if next.isView {
			found.views = append(found.views, next.name)
		} else {
			found.functions = append(found.functions, next.name)
		}
		for _, r := range routines {
			if called, mentioned := r.mentions[next.name]; !r.suspect && (called || mentioned && next.isView) {
				r.suspect, queue = true, append(queue, r)
			}
		}
	}
	return found, nil
}
