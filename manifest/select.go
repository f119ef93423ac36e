package manifest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Selection is a set of nodes.
type Selection struct {
	// Unmatched lists the include terms that matched no node, as they were written.
	Unmatched []string

	ids nodeSet
}

type nodeSet map[string]bool

// Has reports whether the node with a unique id is selected.
func (s *Selection) Has(id string) bool { return s.ids[id] }

// Select applies dbt's --select and --exclude syntax. With nothing to include
// it starts from every node.
//
// Terms separated by spaces are united, and those joined by commas intersected.
// A term is a name, a dotted fqn, a unique id, a path or a file name, or one of
// the methods fqn, tag, path, file, package, source, resource_type and
// config.materialized; any other method is an error. Values may hold globs, and
// terms may carry the graph operators +, N+, +N and @.
func (m *Manifest) Select(include, exclude []string) (*Selection, error) {
	selection := &Selection{ids: nodeSet{}}
	terms := strings.Fields(strings.Join(include, " "))
	if len(terms) == 0 {
		selection.ids = m.matching(func(*Node) bool { return true })
	}
	for _, term := range terms {
		ids, err := m.selectTerm(term)
		if err != nil {
			return nil, err
		}
		if len(ids) == 0 {
			selection.Unmatched = append(selection.Unmatched, term)
		}
		maps.Copy(selection.ids, ids)
	}
	for term := range strings.FieldsSeq(strings.Join(exclude, " ")) {
		ids, err := m.selectTerm(term)
		if err != nil {
			return nil, err
		}
		for id := range ids {
			delete(selection.ids, id)
		}
	}
	return selection, nil
}

func (m *Manifest) selectTerm(term string) (nodeSet, error) {
	var common nodeSet
	for criterion := range strings.SplitSeq(term, ",") {
		ids, err := m.selectCriterion(criterion)
		if err != nil {
			return nil, fmt.Errorf("selector %q: %w", term, err)
		}
		if common != nil {
			maps.DeleteFunc(ids, func(id string, _ bool) bool { return !common[id] })
		}
		common = ids
	}
	return common, nil
}

// criterionSyntax matches any text: [@][N+][method:]value[+N].
var criterionSyntax = regexp.MustCompile(`^(@)?(\d*\+)?(?:([\w.]+):)?(.*?)(\+\d*)?$`)

func (m *Manifest) selectCriterion(criterion string) (nodeSet, error) {
	parts := criterionSyntax.FindStringSubmatch(criterion)
	at, up, method, pattern, down := parts[1] != "", parts[2], parts[3], parts[4], parts[5]
	if at && down != "" {
		return nil, errors.New("@ already includes descendants; drop the trailing +")
	}
	matches, err := m.matcher(method, pattern)
	if err != nil {
		return nil, err
	}
	matched := m.matching(matches)
	if at {
		return reach(reach(matched, unlimited, m.childIDs), unlimited, m.parentIDs), nil
	}
	ids := reach(matched, operatorDepth(up), m.parentIDs)
	maps.Copy(ids, reach(matched, operatorDepth(down), m.childIDs))
	return ids, nil
}

const unlimited = math.MaxInt

// operatorDepth returns how many edges "", "+", "2+" or "+2" follows.
func operatorDepth(operator string) int {
	if operator == "" {
		return 0
	}
	if depth, err := strconv.Atoi(strings.Trim(operator, "+")); err == nil {
		return depth
	}
	return unlimited
}

func (m *Manifest) matching(matches func(*Node) bool) nodeSet {
	ids := nodeSet{}
	for _, node := range m.Nodes {
		if matches(node) {
			ids[node.UniqueID] = true
		}
	}
	return ids
}

// reach returns start and everything within depth edges of it.
func reach(start nodeSet, depth int, neighbours func(id string) []string) nodeSet {
	reached := maps.Clone(start)
	for frontier := start; depth > 0 && len(frontier) > 0; depth-- {
		next := nodeSet{}
		for id := range frontier {
			for _, neighbour := range neighbours(id) {
				if !reached[neighbour] {
					reached[neighbour], next[neighbour] = true, true
				}
			}
		}
		frontier = next
	}
	return reached
}

func (m *Manifest) parentIDs(id string) []string {
	if node := m.Node(id); node != nil {
		return node.Parents
	}
	return nil
}

func (m *Manifest) childIDs(id string) []string {
	var ids []string
	for _, child := range m.Children(id) {
		ids = append(ids, child.UniqueID)
	}
	return ids
}
