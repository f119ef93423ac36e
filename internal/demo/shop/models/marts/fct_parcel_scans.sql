{{ config(materialized='table') }}

select scan_id, order_id, depot, scanned_at
from {{ ref('stg_parcel_scans') }}
