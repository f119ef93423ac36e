{{ config(materialized='table', tags=['finance']) }}

with orders as (
    select * from {{ ref('stg_orders') }}
)

select
    orders.order_id,
    orders.customer_id,
    countries.region,
    orders.status,
    orders.total,
    orders.ordered_at,
    orders.updated_at
from orders
left join {{ ref('countries') }} as countries
    on countries.country_code = orders.country_code
