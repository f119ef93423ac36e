package rules

// What a plain patch needs of a warehouse, and no artifact shows.
var (
	PolicyApplies = risk("policy_applies",
		"An incremental run reads the table through its policy, so hidden rows are doubled and masked values are stored.",
		"Exempt dbt's role from the policy, and pass --accept policy_applies. A changed policy then needs --full-refresh.",
		"dbt's role sees every row and value of this table")
	VersionUnknown = risk("version_unknown",
		"The strategy fails, or deletes too much, on an older server or adapter.",
		"Check the version, and pass --accept version_unknown.",
		"the server and the adapter are recent enough for this strategy")
	ZoneUnknown = risk("zone_unknown",
		"Outside UTC, dbt reads other rows than it deletes at the edge of each batch, so some are lost or doubled.",
		"Set the time zone of dbt's user to UTC, and pass --accept zone_unknown.",
		"dbt's connection runs in UTC")
)
