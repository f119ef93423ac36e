{{ config(post_hook="analyze {{ this }}") }}

select id as review_id, order_id, stars, _loaded_at
from {{ source('shop', 'reviews') }}
