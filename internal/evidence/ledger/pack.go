package ledger

import (
	"encoding/binary"
	"errors"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
)

// Buckets and units are nearly all of a record, so they are packed, one field after another, in the way that
// fingerprint.Budget counts on.

const secondsPerDay = 24 * 60 * 60

var errPacking = errors.New("its packed numbers do not match their count")

func packBuckets(buckets []fingerprint.Bucket) (data []byte) {
	var previous fingerprint.Instant
	for _, bucket := range buckets {
		data = binary.AppendVarint(data, int64(bucket.Start-previous)/secondsPerDay)
		data, previous = appendTally(data, bucket.Tally), bucket.Start
	}
	return data
}

func unpackBuckets(data []byte, count int) (buckets []fingerprint.Bucket, err error) {
	u := unpacker{data: data}
	var start fingerprint.Instant
	for len(u.data) > 0 {
		start += unzigzag(u.uvarint()) * secondsPerDay
		buckets = append(buckets, fingerprint.Bucket{Start: start, Tally: u.tally()})
	}
	return buckets, u.finish(len(buckets), count)
}

func packUnits(sample fingerprint.Sample) (data []byte) {
	var hash uint64
	previous := make([]fingerprint.Instant, len(sample.Times))
	for _, unit := range sample.Units {
		data = binary.AppendUvarint(data, unit.Hash-hash)
		data, hash = appendTally(data, unit.Tally), unit.Hash
		for i := range previous {
			if i >= len(unit.Times) || unit.Times[i] == fingerprint.Null {
				data = append(data, 0)
				continue
			}
			data, previous[i] = binary.AppendUvarint(data, zigzag(unit.Times[i]-previous[i])+1), unit.Times[i]
		}
	}
	return data
}

func unpackUnits(data []byte, count, times int) (units []fingerprint.Unit, err error) {
	u := unpacker{data: data}
	var hash uint64
	previous := make([]fingerprint.Instant, times)
	for len(u.data) > 0 {
		hash += u.uvarint()
		unit := fingerprint.Unit{Hash: hash, Tally: u.tally()}
		for i := range previous {
			t := fingerprint.Null
			if n := u.uvarint(); n > 0 {
				previous[i] += unzigzag(n - 1)
				t = previous[i]
			}
			unit.Times = append(unit.Times, t)
		}
		units = append(units, unit)
	}
	return units, u.finish(len(units), count)
}

func appendTally(data []byte, t fingerprint.Tally) []byte {
	return binary.LittleEndian.AppendUint32(binary.AppendUvarint(data, uint64(t.Rows)), t.Sum)
}

func zigzag(n fingerprint.Instant) uint64 { return uint64(n<<1 ^ n>>63) }

func unzigzag(n uint64) fingerprint.Instant { return fingerprint.Instant(n>>1 ^ -(n & 1)) }

// unpacker reads numbers until the data runs out, and zeros from then on.
type unpacker struct {
	data  []byte
	short bool
}

func (u *unpacker) uvarint() uint64 {
	n, size := binary.Uvarint(u.data)
	if size <= 0 {
		u.data, u.short = nil, true
		return 0
	}
	u.data = u.data[size:]
	return n
}

func (u *unpacker) tally() fingerprint.Tally {
	t := fingerprint.Tally{Rows: int64(u.uvarint())}
	if len(u.data) < 4 {
		u.data, u.short = nil, true
		return t
	}
	t.Sum, u.data = binary.LittleEndian.Uint32(u.data), u.data[4:]
	return t
}

func (u *unpacker) finish(got, want int) error {
	if u.short || got != want {
		return errPacking
	}
	return nil
}
