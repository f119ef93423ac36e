select
    id as order_id,
    customer_id,
    country_code,
    status,
    total_cents / 100.0 as total,
    ordered_at,
    updated_at
from {{ source('shop', 'orders') }}
