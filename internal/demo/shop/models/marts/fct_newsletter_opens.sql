{{ config(materialized='incremental') }}

-- Converted by hand, before anyone ran `incrementalize audit`.
select id as open_id, customer_id, issue, opened_at
from {{ source('shop', 'newsletter_opens') }}
{% if is_incremental() %}
where opened_at >= (select max(opened_at) from {{ this }})
{% endif %}
