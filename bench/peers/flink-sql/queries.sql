-- Nexmark in Flink SQL. A line "-- N" begins query N, and "-- N state" one that keeps state. The statements before the
-- first are run for each. A query's last statement gives its rows, which ../../nexmark/suite/oracle.sql defines.

CREATE TEMPORARY VIEW person AS SELECT ts, id, s1 AS name, s2 AS city, s3 AS state FROM events WHERE kind = 0;

CREATE TEMPORARY VIEW auction AS
SELECT ts, ms, id, n1 AS seller, n2 AS category, n3 AS opening, n4 AS reserve, n5 AS expires, s1 AS item, s2 AS description, s3 AS extra
FROM events WHERE kind = 1;

CREATE TEMPORARY VIEW bid AS
SELECT ts, ms, place, id AS auction, n1 AS bidder, n2 AS price, s1 AS channel, s2 AS url, s3 AS extra FROM events WHERE kind = 2;

CREATE TEMPORARY VIEW dated AS
SELECT auction, bidder, price, channel, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt, DATE_FORMAT(ts, 'HH:mm') AS hm,
    price < 10000 AS low, price >= 10000 AND price < 1000000 AS middle, price >= 1000000 AS high
FROM bid;

-- 0
SELECT auction, bidder, price, ms, extra FROM bid;

-- 1
SELECT auction, bidder, 0.908 * price, ms, extra FROM bid;

-- 2
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;

-- 3 state
SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
WHERE a.category = 10 AND (p.state = 'OR' OR p.state = 'ID' OR p.state = 'CA');

-- 4 state
SELECT category, AVG(best) FROM (
    SELECT a.category, MAX(b.price) AS best FROM auction a JOIN bid b ON b.auction = a.id AND b.ms BETWEEN a.ms AND a.expires
    GROUP BY a.id, a.category)
GROUP BY category;

-- 5 state
CREATE TEMPORARY VIEW counts AS
SELECT window_start, window_end, auction, COUNT(*) AS bids
FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY window_start, window_end, auction;

SELECT c.window_end, c.auction, c.bids FROM counts c
JOIN (SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end) m
ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids = m.most;

-- 7 state
SELECT b.auction, b.price, b.bidder, b.ms, b.extra FROM bid b JOIN (
    SELECT window_time, MAX(price) AS price FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end, window_time) m
ON b.price = m.price AND b.ts BETWEEN m.window_time - INTERVAL '9.999' SECOND AND m.window_time;

-- 8 state
SELECT p.id, p.name, p.window_start FROM (
    SELECT id, name, window_start, window_end FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))) p
JOIN (
    SELECT seller, window_start, window_end FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY seller, window_start, window_end) a
ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end;

-- 9 state
SELECT id, item, description, opening, reserve, ms, expires, seller, category, extra, auction, bidder, price, bid_ms, bid_extra FROM (
    SELECT a.id, a.item, a.description, a.opening, a.reserve, a.ms, a.expires, a.seller, a.category, a.extra,
        b.auction, b.bidder, b.price, b.ms AS bid_ms, b.extra AS bid_extra,
        ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.place) AS n
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ms BETWEEN a.ms AND a.expires)
WHERE n <= 1;

-- 10
SELECT auction, bidder, price, ms, extra, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt, DATE_FORMAT(ts, 'HH:mm') AS hm FROM bid;

-- 11 state
SELECT bidder, COUNT(*), SESSION_START(ts, INTERVAL '9.999' SECOND), SESSION_END(ts, INTERVAL '9.999' SECOND) + INTERVAL '0.001' SECOND
FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '9.999' SECOND);

-- 12 state
SELECT bidder, COUNT(*), window_start, window_end FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;

-- 13
SELECT auction, bidder, price, ms, side_input(MOD(auction, 10000)) FROM bid;

-- 14
SELECT auction, bidder, 0.908 * price,
    CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(ts) <= 6 OR HOUR(ts) >= 20 THEN 'nightTime' ELSE 'otherTime' END,
    ms, extra, count_c(extra)
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- 15 state
SELECT dt, COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
    COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE low),
    COUNT(DISTINCT bidder) FILTER (WHERE middle), COUNT(DISTINCT bidder) FILTER (WHERE high),
    COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE low),
    COUNT(DISTINCT auction) FILTER (WHERE middle), COUNT(DISTINCT auction) FILTER (WHERE high)
FROM dated GROUP BY dt;

-- 16 state
SELECT channel, dt, MAX(hm), COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
    COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE low),
    COUNT(DISTINCT bidder) FILTER (WHERE middle), COUNT(DISTINCT bidder) FILTER (WHERE high),
    COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE low),
    COUNT(DISTINCT auction) FILTER (WHERE middle), COUNT(DISTINCT auction) FILTER (WHERE high)
FROM dated GROUP BY channel, dt;

-- 17 state
SELECT auction, dt, COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
    MIN(price), MAX(price), AVG(price), SUM(price)
FROM dated GROUP BY auction, dt;

-- 18 state
SELECT auction, bidder, price, channel, url, ms, extra FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY place DESC) AS n FROM bid)
WHERE n <= 1;

-- 19 state
SELECT auction, n, bidder, price, channel, url, ms, extra FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, place) AS n FROM bid)
WHERE n <= 10;

-- 20 state
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ms, b.extra,
    a.item, a.description, a.opening, a.reserve, a.ms AS listed, a.expires, a.seller, a.category, a.extra AS more
FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10;

-- 21
SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
        ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END
FROM bid WHERE LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu') OR REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) IS NOT NULL;

-- 22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bid;
