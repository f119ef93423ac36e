{{ config(materialized='table') }}

with baskets as (
    select order_id, sum(copies) as copies
    from {{ source('shop', 'order_lines') }}
    group by order_id
)

select
    orders.order_id,
    customers.email,
    orders.status,
    baskets.copies,
    reviews.stars
from {{ ref('stg_orders') }} as orders
inner join {{ source('shop', 'customers') }} as customers on customers.id = orders.customer_id
left join baskets on baskets.order_id = orders.order_id
left join {{ source('shop', 'reviews') }} as reviews on reviews.order_id = orders.order_id
