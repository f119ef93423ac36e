select
    order_id,
    total,
    ntile(10) over (order by total, order_id) as value_decile,
    updated_at
from {{ ref('stg_orders') }}
