select
    id as scan_id,
    order_id,
    upper(depot) as depot,
    scanned_at
from {{ source('logistics', 'parcel_scans') }}
