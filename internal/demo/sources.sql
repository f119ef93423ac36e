-- The shop's raw tables as they stand at the variable now. Rows follow from their number and from now's distance to
-- the variable opened, so the shop is the same whatever the date.

create schema if not exists raw;
create schema if not exists analytics;

-- pick scatters a row's number over 0 to n - 1.
create or replace temp macro mix(x) as (x * x + x * 48271 + 11) % 1000003;
create or replace temp macro pick(i, salt, n) as mix(mix((i * 7919 + salt * 104729) % 1000003)) % n;
create or replace temp macro moment(i, per_day) as getvariable('opened') + to_seconds(i * 86400 // per_day + pick(i, 0, 60));
create or replace temp macro genre_of(n) as ['Crime', 'History', 'Poetry', 'Science', 'Travel', 'Cookery'][1 + n % 6];
create or replace temp macro depot_of(n) as ['leeds', 'lyon', 'osaka', 'toledo'][1 + n % 4];

create or replace table raw.books as
select
    i as id,
    'The ' || ['Quiet', 'Last', 'Paper', 'Winter', 'Salt'][1 + i % 5] || ' '
        || ['Harbour', 'Orchard', 'Atlas', 'Lantern', 'Garden', 'Road'][1 + i // 5 % 6] || ', volume ' || (1 + i // 30) as title,
    genre_of(pick(i, 1, 6)) as genre
from range(1, 601) as t(i);

-- One customer is forgotten on the last day.
create or replace table raw.customers as
select i as id, 'reader' || i || '@example.com' as email
from range(1, 3001) as t(i)
where i <> 1207 or getvariable('now') < getvariable('opened') + interval 180 days;

create or replace table raw.orders as
with placed as (
    select
        i,
        moment(i, 60) as ordered_at,
        ordered_at + to_hours(6 + pick(i, 2, 40)) as shipped_at,
        shipped_at + to_hours(20 + pick(i, 3, 120)) as delivered_at
    from range(1, 11000) as t(i)
)
select
    i as id,
    1 + pick(i, 4, 3000) as customer_id,
    ['DE', 'FR', 'GB', 'CA', 'US', 'JP'][1 + pick(i, 5, 6)] as country_code,
    case when delivered_at <= getvariable('now') then 'delivered' when shipped_at <= getvariable('now') then 'shipped' else 'placed' end as status,
    699 + pick(i, 6, 9000) as total_cents,
    ordered_at,
    case status when 'delivered' then delivered_at when 'shipped' then shipped_at else ordered_at end as updated_at
from placed
where ordered_at <= getvariable('now');

create or replace table raw.order_lines as
select
    i as id,
    i // 2 as order_id,
    1 + pick(i, 7, 600) as book_id,
    1 + pick(i, 8, 10) // 8 as copies,
    699 + 100 * pick(i, 9, 20) as price_cents,
    moment(i // 2, 60) + to_minutes(5) as _loaded_at
from range(2, 22000) as t(i)
where _loaded_at <= getvariable('now');

create or replace table raw.reviews as
select
    i as id,
    i * 3 as order_id,
    5 - pick(i, 10, 20) // 5 as stars,
    moment(i * 3, 60) + to_hours(200 + pick(i, 11, 100)) as _loaded_at
from range(1, 3600) as t(i)
where _loaded_at <= getvariable('now');

create or replace table raw.searches as
select
    i as id,
    genre_of(pick(i, 12, 6)) as genre,
    pick(i, 13, 30) as result_count,
    moment(i, 100) as searched_at,
    searched_at + to_minutes(1 + pick(i, 14, 40)) as _loaded_at
from range(1, 18200) as t(i)
where _loaded_at <= getvariable('now');

create or replace table raw.newsletter_opens as
select
    i as id,
    1 + pick(i, 15, 3000) as customer_id,
    1 + i // 140 as issue,
    moment(i, 20) as opened_at,
    opened_at + to_minutes(1 + pick(i, 16, 600)) as _loaded_at
from range(1, 3640) as t(i)
where _loaded_at <= getvariable('now');

-- Most scans arrive within the hour, some with the evening's docking, and a few after a long weekend.
create or replace table raw.parcel_scans as
select
    i as id,
    1 + i // 2 as order_id,
    depot_of(pick(i, 17, 4)) as depot,
    moment(i, 120) as scanned_at,
    scanned_at + to_minutes(1 + pick(i, 18, case
        when pick(i, 19, 100) < 70 then 55 when pick(i, 19, 100) < 94 then 900 else 6600 end)) as _loaded_at
from range(1, 22000) as t(i)
where _loaded_at <= getvariable('now');

create or replace table raw.stock_counts as
select
    i as id,
    1 + pick(i, 20, 600) as book_id,
    depot_of(pick(i, 21, 4)) as depot,
    pick(i, 22, 80) as copies,
    moment(i, 50) as _loaded_at
from range(1, 9100) as t(i)
where _loaded_at <= getvariable('now');
