package ledger

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"
)

// The newest builds share one small file. When they are too many, the older ones move to an archive of a file a month,
// which storing a build appends to and does not decode.
const (
	leastRecent, mostRecent = 8, 24
	retention               = 400 * 24 * time.Hour
)

func monthName(t time.Time) string { return t.UTC().Format("2006-01") + timingsKind.extension() }

func byStart(a, b Build) int {
	if order := a.Start.Compare(b.Start); order != 0 {
		return order
	}
	r, s := a.Relation, b.Relation
	return cmp.Or(cmp.Compare(r.Database, s.Database), cmp.Compare(r.Schema, s.Schema), cmp.Compare(r.Name, s.Name))
}

func sameBuild(a, b Build) bool { return byStart(a, b) == 0 }

// RecentBuilds returns the newest builds, oldest first, without reading anything more. If there are older ones, it
// returns at least 8, and false.
func (m *Model) RecentBuilds() (builds []Build, all bool) {
	return m.recent, m.archivedThrough.IsZero()
}

// Builds returns, oldest first, the builds since a time and the one before them, which shows that records go back further.
func (m *Model) Builds(since time.Time) []Build {
	var months [][]Build
	names, _ := list(m.dir) // again, since another run may have archived some
	for _, name := range slices.Backward(timingsKind.among(names)) {
		month := m.month(name)
		if months = append(months, month); len(month) > 0 && month[0].Start.Before(since) {
			break
		}
	}
	slices.Reverse(months)
	builds := slices.Concat(append(months, m.recent)...)
	slices.SortStableFunc(builds, byStart)
	builds = slices.CompactFunc(builds, sameBuild) // a run that was killed may have archived some twice
	first, _ := slices.BinarySearchFunc(builds, since, func(b Build, t time.Time) int { return b.Start.Compare(t) })
	return builds[max(0, first-1):]
}

// month returns the builds in a file of the archive, oldest first.
func (m *Model) month(name string) (builds []Build) {
	body, err := readBody(m.path(name), timingsKind)
	if err == nil {
		var runs []wireTimings
		runs, err = unzip[wireTimings](body)
		builds = buildsOf(runs...)
	}
	m.note(name, err)
	slices.SortStableFunc(builds, byStart)
	return builds
}

// unarchived returns the record's builds that the archive lacks. It is searched only for a record that is out of order:
// the others bring older builds from query history, which earlier records brought too.
func (m *Model) unarchived(r Record) (builds []Build) {
	for _, b := range r.Builds {
		b.Relation = r.Relation
		archived := !m.archivedThrough.IsZero() && !b.Start.After(m.archivedThrough)
		if archived && !r.BuiltAt.After(m.archivedThrough) {
			name := monthName(b.Start)
			if _, known := m.searched[name]; !known {
				m.searched[name] = m.month(name)
			}
			_, archived = slices.BinarySearchFunc(m.searched[name], b, byStart)
		}
		if !archived {
			builds = append(builds, b)
		}
	}
	return builds
}

func (m *Model) addBuilds(builds []Build) {
	for _, b := range builds {
		if i, found := slices.BinarySearchFunc(m.recent, b, byStart); found {
			m.recent[i] = b
		} else {
			m.recent = slices.Insert(m.recent, i, b)
		}
	}
}

// archive moves the older of the recent builds to their months, and removes the months that ended before expiry.
func (m *Model) archive(expiry time.Time) error {
	// Each model has its own limit, so that those built together do not all archive in the same run.
	const spread = (mostRecent - leastRecent) / 2
	if len(m.recent) <= mostRecent-int(crc32.ChecksumIEEE([]byte(m.uniqueID))%spread) {
		return nil
	}
	for len(m.recent) > leastRecent {
		name, n := monthName(m.recent[0].Start), 1
		for n < len(m.recent)-leastRecent && monthName(m.recent[n].Start) == name {
			n++
		}
		if name >= monthName(expiry) {
			if err := m.appendTo(name, m.recent[:n]); err != nil {
				return err
			}
		}
		if last := m.recent[n-1].Start; last.After(m.archivedThrough) {
			m.archivedThrough = last
		}
		m.recent = m.recent[n:]
	}
	for _, name := range timingsKind.among(m.names) {
		if name < monthName(expiry) {
			m.discard(name, timingsKind)
		}
	}
	return nil
}

func (m *Model) appendTo(name string, builds []Build) error {
	more, err := zip(wireTimingsOf(builds)...)
	if err != nil {
		return err
	}
	body, err := readBody(m.path(name), timingsKind)
	m.note(name, err)
	return m.write(name, timingsKind, append(body, more...))
}
