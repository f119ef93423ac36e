package naming

import "testing"

func TestRoleOf(t *testing.T) {
	for want, names := range map[Role][]string{
		ChangeTime:   {"updated_at", "LAST_MODIFIED_AT", "Last Updated At", "SystemModstamp"},
		ArrivalTime:  {"_loaded_at", "ingested_at", "inserted_at", "synced_at", "_FIVETRAN_SYNCED", "_sdc_batched_at", "_airbyte_extracted_at"},
		CreationTime: {"created_at", "event_date", "event_timestamp"},
		OtherTime:    {"shipped_at", "order_date", "downloaded_at", "uploaded_at"},
		PlannedTime:  {"due_date", "next_updated_at", "dbt_valid_to", "birth_date"},
	} {
		for _, name := range names {
			if got := RoleOf(name); got != want {
				t.Errorf("%s: got role %d, want %d", name, got, want)
			}
		}
	}
}

func TestKeyRank(t *testing.T) {
	last := -1
	for _, name := range []string{"surrogate_key", "order_sk", "ID", "order_id", "order_key", "order_uuid"} {
		rank, ok := KeyRank(name)
		if !ok || rank <= last {
			t.Errorf("%s: rank %d, %v, after %d", name, rank, ok, last)
		}
		last = rank
	}
	if _, ok := KeyRank("paid"); ok {
		t.Error("paid is not a key")
	}
}

func TestIdentifies(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"order_item_id", "fct_order_items"}: true, {"order_id", "fct_order_items"}: false,
		{"activity_id", "activities"}: true, {"address_key", "dim_addresses"}: true, {"id", "orders"}: false,
	} {
		if Identifies(pair[0], pair[1]) != want {
			t.Errorf("%v: want %v", pair, want)
		}
	}
}
