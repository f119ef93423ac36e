-- Orders whose buyer has yet to leave a review.
select orders.order_id, orders.customer_id, orders.updated_at
from {{ ref('stg_orders') }} as orders
where not exists (
    select 1 from {{ source('shop', 'reviews') }} as reviews
    where reviews.order_id = orders.order_id
)
