package bigquery

import (
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
)

const defaultMaxBytes = 100 << 30

// budget counts the bytes that a connection's statements have scanned, or are about to.
type budget struct {
	limit int64

	mu   sync.Mutex
	used int64
}

func newBudget(limit int64) *budget {
	if limit <= 0 {
		limit = defaultMaxBytes
	}
	return &budget{limit: limit}
}

// reserve sets an estimate aside, and returns how much was left before that.
func (b *budget) reserve(estimate int64) (left int64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if left = max(b.limit-b.used, 0); estimate > left {
		return 0, fmt.Errorf("not run: BigQuery would scan %s, and %s of the %s allowed is left; raise --max-bytes, or select fewer models",
			size(estimate), size(left), size(b.limit))
	}
	b.used += estimate
	return left, nil
}

// settle replaces an estimate with what was scanned. A clustered table or a cached result needs less.
func (b *budget) settle(estimate, scanned int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += scanned - estimate
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
