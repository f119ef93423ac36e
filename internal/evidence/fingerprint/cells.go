package fingerprint

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// cells reads a row of whole numbers from left to right, and keeps the first error.
type cells struct {
	rest []warehouse.Cell
	err  error
}

// eachRow runs a query and passes each row of its result to read.
func eachRow(ctx context.Context, q Querier, sql string, read func(*cells)) error {
	result, err := q.Query(ctx, sql)
	if err != nil {
		return err
	}
	for _, row := range result.Rows {
		c := cells{rest: row}
		if read(&c); c.err != nil {
			return c.err
		}
	}
	return nil
}

// digits returns the next number without the zero fraction that some drivers add, or false for NULL.
func (c *cells) digits() (string, bool) {
	if len(c.rest) == 0 {
		c.fail("too few columns")
		return "", false
	}
	cell := c.rest[0]
	c.rest = c.rest[1:]
	if whole, fraction, _ := strings.Cut(cell.Text, "."); strings.Trim(fraction, "0") == "" {
		return whole, !cell.Null
	}
	return cell.Text, !cell.Null
}

func (c *cells) fail(what string) {
	if c.err == nil {
		c.err = fmt.Errorf("the warehouse returned %s where a whole number was expected", what)
	}
}

func (c *cells) numberOr(null int64) int64 {
	text, ok := c.digits()
	if !ok {
		return null
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		c.fail(strconv.Quote(text))
	}
	return n
}

func (c *cells) number() int64 { return c.numberOr(0) }

func (c *cells) instant() Instant { return Instant(c.numberOr(int64(Null))) }

// tally reads a count, and a sum that may be wider than 64 bits.
func (c *cells) tally() Tally {
	tally := Tally{Rows: c.number()}
	text, ok := c.digits()
	if !ok {
		return tally
	}
	sum, ok := new(big.Int).SetString(text, 10)
	if !ok {
		c.fail(strconv.Quote(text))
		return tally
	}
	tally.Sum = uint32(sum.Mod(sum, big.NewInt(1<<32)).Uint64())
	return tally
}
