//go:build cgo

package demo

import "testing"

func TestTheLastNightDeletesACustomersSummaries(t *testing.T) {
	shop := unpacked(t)
	for night, want := range map[int]string{Nights - 1: "> 0", Nights: "= 0"} {
		if err := shop.Build(t.Context(), night); err != nil {
			t.Fatal(err)
		}
		check := "select if(count(*) " + want + ", null, error('rows: ' || count(*))) from analytics.order_summaries where email = 'reader1207@example.com';"
		if err := shop.execute(t.Context(), check); err != nil {
			t.Errorf("night %d: %v", night, err)
		}
	}
}
