-- Each view qN has the rows that query N must give. The variables events and side name the input files.

create view lines as
select row_number() over () as place, string_split(line, ',') as f
from read_csv(getvariable('events'), columns = {'line': 'varchar'}, delim = '\t', quote = '', header = false, auto_detect = false);

create view person as
select f[2]::bigint as time, f[3]::bigint as id, f[4] as name, f[5] as city, f[6] as state from lines where f[1] = 'P';

create view auction as
select f[2]::bigint as time, f[3]::bigint as id, f[4]::bigint as seller, f[5]::bigint as category, f[6]::bigint as initial,
	f[7]::bigint as reserve, f[8]::bigint as expires, f[9] as item, f[10] as description, f[11] as extra
from lines where f[1] = 'A';

create view bid as
select place, f[2]::bigint as time, f[3]::bigint as auction, f[4]::bigint as bidder, f[5]::bigint as price,
	f[6] as channel, f[7] as url, f[8] as extra,
	strftime(epoch_ms(f[2]::bigint), '%Y-%m-%d') as day, strftime(epoch_ms(f[2]::bigint), '%H:%M') as minute,
	case when f[5]::bigint < 10000 then 1 when f[5]::bigint < 1000000 then 2 else 3 end as band
from lines where f[1] = 'B';

create view side as
select * from read_csv(getvariable('side'), columns = {'key': 'bigint', 'value': 'varchar'}, header = false, auto_detect = false);

create view winner as
select a.id, a.item, a.description, a.initial, a.reserve, a.time, a.expires, a.seller, a.category, a.extra,
	b.auction, b.bidder, b.price, b.time as bid_time, b.extra as bid_extra
from auction a join bid b on b.auction = a.id and b.time between a.time and a.expires
qualify row_number() over (partition by a.id order by b.price desc, b.place) = 1;

create view q0 as select auction, bidder, price, time, extra from bid;

create view q1 as select auction, bidder, 0.908 * price, time, extra from bid;

create view q2 as select auction, price from bid where auction % 123 = 0;

create view q3 as
select p.name, p.city, p.state, a.id from auction a join person p on p.id = a.seller
where a.category = 10 and p.state in ('OR', 'ID', 'CA');

create view q4 as select category, sum(price) // count(*) from winner group by category;

create view q5 as
select (time // 2000 + step) * 2000 as window_end, auction, count(*) as bids from bid, range(1, 6) as steps(step)
group by window_end, auction
qualify bids = max(bids) over (partition by window_end);

create view q6 as
select seller, sum(price) // count(*)
from (select * from winner qualify row_number() over (partition by seller order by expires desc, id desc) <= 10)
group by seller;

create view q7 as select auction, price, bidder, time, extra from bid qualify price = max(price) over (partition by time // 10000);

create view q8 as
select id, name, time // 10000 * 10000 from person p
where exists (select 1 from auction a where a.seller = p.id and a.time // 10000 = p.time // 10000);

create view q9 as select * from winner;

create view q10 as select auction, bidder, price, time, extra, day, minute from bid;

create view q11 as
with marked as (
	select bidder, time, place, coalesce(time - lag(time) over (partition by bidder order by place) >= 10000, true) as opens from bid
), numbered as (
	select bidder, time, sum(opens::int) over (partition by bidder order by place) as session from marked
)
select bidder, count(*), min(time), max(time) + 10000 from numbered group by bidder, session;

create view q12 as select bidder, count(*) from bid group by bidder;

create view q13 as select auction, bidder, price, time, value from bid join side on key = auction % 10000;

create view q14 as
select auction, bidder, 0.908 * price,
	case when hour(epoch_ms(time)) between 8 and 18 then 'dayTime'
		when hour(epoch_ms(time)) in (7, 19) then 'otherTime' else 'nightTime' end,
	time, extra, length(extra) - length(replace(extra, 'c', ''))
from bid where 0.908 * price > 1000000 and 0.908 * price < 50000000;

create view q15 as
select day,
	count(*), count(*) filter (band = 1), count(*) filter (band = 2), count(*) filter (band = 3),
	count(distinct bidder), count(distinct bidder) filter (band = 1),
	count(distinct bidder) filter (band = 2), count(distinct bidder) filter (band = 3),
	count(distinct auction), count(distinct auction) filter (band = 1),
	count(distinct auction) filter (band = 2), count(distinct auction) filter (band = 3)
from bid group by day;

create view q16 as
select channel, day, max(minute),
	count(*), count(*) filter (band = 1), count(*) filter (band = 2), count(*) filter (band = 3),
	count(distinct bidder), count(distinct bidder) filter (band = 1),
	count(distinct bidder) filter (band = 2), count(distinct bidder) filter (band = 3),
	count(distinct auction), count(distinct auction) filter (band = 1),
	count(distinct auction) filter (band = 2), count(distinct auction) filter (band = 3)
from bid group by channel, day;

create view q17 as
select auction, day, count(*), count(*) filter (band = 1), count(*) filter (band = 2), count(*) filter (band = 3),
	min(price), max(price), sum(price) // count(*), sum(price)
from bid group by auction, day;

create view q18 as
select auction, bidder, price, channel, url, time, extra from bid
qualify row_number() over (partition by bidder, auction order by time desc, place desc) = 1;

create view q19 as
select auction, row_number() over (partition by auction order by price desc, place) as rank, bidder, price, channel, url, time, extra
from bid qualify rank <= 10;

create view q20 as
select b.auction, b.bidder, b.price, b.channel, b.url, b.time, b.extra,
	a.item, a.description, a.initial, a.reserve, a.time, a.expires, a.seller, a.category, a.extra
from bid b join auction a on a.id = b.auction where a.category = 10;

create view q21 as
select auction, bidder, price, channel,
	case lower(channel) when 'apple' then '0' when 'google' then '1' when 'facebook' then '2' when 'baidu' then '3'
		else regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) end
from bid where lower(channel) in ('apple', 'google', 'facebook', 'baidu') or regexp_matches(url, '(&|^)channel_id=');

create view q22 as
select auction, bidder, price, channel, split_part(url, '/', 4), split_part(url, '/', 5), split_part(url, '/', 6) from bid;
