-- One row per order, with its payments and its place in the customer's history.
with orders as (

    select * from analytics.staging.stg_orders
    where not coalesce(_fivetran_deleted, false)

),

customers as (

    select
        customer_id,
        lower(trim(email)) as email,
        attributes:address.country::varchar as country,
        created_at as customer_created_at
    from analytics.staging.stg_customers
    qualify row_number() over (partition by customer_id order by updated_at desc) = 1

),

payments as (

    select
        order_id,
        count(*) as payment_count,
        sum(case when payment_method = 'credit_card' then amount else 0 end) as credit_card_amount,
        sum(case when payment_method = 'bank_transfer' then amount else 0 end) as bank_transfer_amount,
        sum(case when payment_method in ('coupon', 'gift_card') then amount else 0 end) as voucher_amount,
        cast(sum(amount) / 100.0 as numeric(16, 2)) as total_amount,
        max(paid_at) as last_paid_at
    from analytics.staging.stg_payments
    where status <> 'failed'
    group by 1

),

/* Guests have no customer row, so both joins are outer. */
final as (

    select
        md5(cast(coalesce(cast(orders.order_id as TEXT), '_null_') || '-' || coalesce(cast(orders.store_id as TEXT), '_null_') as TEXT)) as order_key,
        orders.order_id,
        orders.store_id,
        orders.customer_id,
        orders.status,
        orders.ordered_at,
        date_trunc('day', orders.ordered_at) as order_date,
        customers.email,
        customers.country,
        datediff(day, customers.customer_created_at, orders.ordered_at) as days_since_signup,
        coalesce(payments.payment_count, 0) as payment_count,
        payments.credit_card_amount,
        payments.bank_transfer_amount,
        payments.voucher_amount,
        payments.total_amount,
        payments.last_paid_at is not null as is_paid,
        lag(orders.ordered_at) over (
            partition by orders.customer_id
            order by orders.ordered_at, orders.order_id
        ) as previous_ordered_at,
        greatest(orders.updated_at, payments.last_paid_at) as updated_at

    from orders
    left join customers
        on orders.customer_id = customers.customer_id
    left join payments
        on orders.order_id = payments.order_id
    where orders.ordered_at >= '2020-01-01'
        and orders.status not in ('draft', 'test')

)

select * from final
